/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A destination for one result. A regular file is replaced atomically by a
 * private one, and no other user's symlink is followed on the way to it. "-",
 * devices and pipes are written directly, unless they are another user's.
 */
#ifndef EHPROF_UTIL_OUTPUT_FILE_H
#define EHPROF_UTIL_OUTPUT_FILE_H

#include "util/buf.h"
#include "util/error.h"

struct output_file;

/* Fails now if @path could not be written later. Leaves no file behind. */
struct error *output_file_open(const char *path, struct output_file **out);
void output_file_close(struct output_file *output);
DEFINE_CLEANUP(struct output_file *, output_file_close)

bool output_file_is_terminal(const struct output_file *output);
/* Whether the result is kept as a file under the name that was given. */
bool output_file_is_regular(const struct output_file *output);
struct error *output_file_write(struct output_file *output,
				const struct buf *content);

/* Opens a folder by the same rule for symlinks, as an O_PATH descriptor. */
struct error *output_file_open_folder(const char *path, int *fd);

#endif
