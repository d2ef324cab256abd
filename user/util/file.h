/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Whole reads and writes. */
#ifndef EHPROF_UTIL_FILE_H
#define EHPROF_UTIL_FILE_H

#include <sys/stat.h>

#include "util/buf.h"
#include "util/error.h"

/* Each adds all that there is to @out, and fails with EFBIG past @limit. */
struct error *file_read(const char *path, size_t limit, struct buf *out);
struct error *file_read_fd(int fd, const char *name, size_t limit,
			   struct buf *out);

/* Returns false with errno set. */
bool file_write_all(int fd, const void *bytes, size_t size);

static inline bool file_is_same(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Whether @fd is on a file system that lives in RAM. */
bool file_is_in_memory(int fd);

#endif
