/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Opens, as root, a path that any user may have chosen or planted. */
#ifndef EHPROF_UTIL_OPEN_IN_ROOT_H
#define EHPROF_UTIL_OPEN_IN_ROOT_H

#include <sys/stat.h>

#include "util/buf.h"
#include "util/user.h"

/*
 * Opens the stored, regular file at @path as if the folder @root were "/", and
 * adds the path without its symlinks to @resolved. No symlink or ".." leads out
 * of @root, and no device or FIFO is ever opened. Returns -1 on failure.
 */
int open_in_root(const char *root, const char *path, struct stat *status,
		 struct buf *resolved);
/*
 * Likewise, but only if @user could open it too: see file_rights_enter(). With
 * a @user of NULL, it is open_in_root().
 */
int open_in_root_as(const struct process_user *user, const char *root,
		    const char *path, struct stat *status,
		    struct buf *resolved);

#endif
