/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens, as root, a path that any user may have chosen or planted. */
#ifndef EHPROF_SYMBOLS_CONFINED_H
#define EHPROF_SYMBOLS_CONFINED_H

#include <sys/stat.h>

#include "util/buf.h"

/*
 * Opens the stored, regular file at @path as if the folder @root were "/", and
 * adds the path without its symlinks to @resolved. No symlink or ".." leads out
 * of @root, and no device or FIFO is ever opened. Returns -1 on failure.
 */
int confined_open(const char *root, const char *path, struct stat *status,
		  struct buf *resolved);

#endif
