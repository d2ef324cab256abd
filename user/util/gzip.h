/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The gzip format, from memory to memory. */
#ifndef EHPROF_UTIL_GZIP_H
#define EHPROF_UTIL_GZIP_H

#include "util/buf.h"
#include "util/error.h"

bool gzip_detect(const void *bytes, size_t size);
/* Appends to @out. Compression is for speed, not the last byte. */
struct error *gzip_compress(const void *bytes, size_t size, struct buf *out);

/* The same in pieces, with a small window. @out is whole after the close. */
struct gzip_stream;
struct error *gzip_stream_open(struct buf *out, struct gzip_stream **stream);
void gzip_stream_add(struct gzip_stream *stream, const void *bytes,
		     size_t size);
void gzip_stream_close(struct gzip_stream *stream);

/* Replaces @bytes by what they hold. Fails if that passes @limit bytes. */
struct error *gzip_expand(struct buf *bytes, size_t limit);

#endif
