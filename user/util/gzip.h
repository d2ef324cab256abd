/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The gzip format, from memory to memory. */
#ifndef EHPROF_UTIL_GZIP_H
#define EHPROF_UTIL_GZIP_H

#include "util/buf.h"
#include "util/error.h"

bool gzip_detect(const void *bytes, size_t size);
/* Appends to @out. Compression is for speed, not the last byte. */
struct error *gzip_compress(const void *bytes, size_t size, struct buf *out);
/* Replaces @bytes by what they hold. Fails if that passes @limit bytes. */
struct error *gzip_expand(struct buf *bytes, size_t limit);

#endif
