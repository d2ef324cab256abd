// SPDX-License-Identifier: GPL-2.0-or-later
/* The gzip format, through zlib. */
#include "util/gzip.h"

#include <limits.h>

#define ZLIB_CONST
#include <zlib.h>

#include "util/memory_turns.h"

#define WITH_GZIP_HEADER 16
#define LEAST_WINDOW_BITS 12
#define STREAM_WINDOW_BITS 13
/* At zlib's defaults, its memory level is the window's bits less this. */
#define MEMORY_LEVEL_BELOW 7
#define STEP 16384

bool gzip_detect(const void *bytes, size_t size)
{
	return size >= 2 && !memcmp(bytes, "\x1f\x8b", 2);
}

static int step(int (*run)(z_streamp, int), z_stream *stream, int flush,
		struct buf *out)
{
	int status;

	stream->next_out = buf_reserve(out, STEP);
	stream->avail_out = STEP;
	status = run(stream, flush);
	buf_commit(out, STEP - stream->avail_out);
	return status;
}

static int start_deflate(z_stream *stream, int bits)
{
	return deflateInit2(stream, Z_BEST_SPEED, Z_DEFLATED,
			    bits + WITH_GZIP_HEADER, bits - MEMORY_LEVEL_BELOW,
			    Z_DEFAULT_STRATEGY);
}

struct error *gzip_compress(const void *bytes, size_t size, struct buf *out)
{
	CLEANUP(deflateEnd)
	z_stream stream = { .next_in = bytes, .avail_in = (uInt)size };
	int status, bits = MAX_WBITS;

	if (size > INT_MAX)
		return error_new("cannot compress more than 2 GiB");
	/*
	 * zlib takes eight times its window. But with one that is smaller than the
	 * input, it slides its tables and builds more trees, which costs time.
	 */
	while (bits > LEAST_WINDOW_BITS &&
	       size < (memory_turns_are_enabled() ? 16U : 1U) << (bits - 1))
		bits--;
	status = start_deflate(&stream, bits);
	while (status == Z_OK)
		status = step(deflate, &stream, Z_FINISH, out);
	if (status != Z_STREAM_END)
		return error_new("cannot compress: %s", zError(status));
	return NULL;
}

struct gzip_stream {
	z_stream zlib;
	struct buf *out;
};

struct error *gzip_stream_open(struct buf *out, struct gzip_stream **stream)
{
	AUTO_FREE struct gzip_stream *self = xcalloc(1, sizeof(*self));
	int status = start_deflate(&self->zlib, STREAM_WINDOW_BITS);

	if (status != Z_OK)
		return error_new("cannot compress: %s", zError(status));
	self->out = out;
	*stream = TAKE(self);
	return NULL;
}

/* Once it has started, deflate() fails only for lack of room. */
void gzip_stream_add(struct gzip_stream *stream, const void *bytes, size_t size)
{
	stream->zlib.next_in = bytes;
	stream->zlib.avail_in = (uInt)size;
	while (stream->zlib.avail_in)
		step(deflate, &stream->zlib, Z_NO_FLUSH, stream->out);
}

void gzip_stream_close(struct gzip_stream *stream)
{
	while (step(deflate, &stream->zlib, Z_FINISH, stream->out) == Z_OK)
		;
	deflateEnd(&stream->zlib);
	free(stream);
}

struct error *gzip_expand(struct buf *bytes, size_t limit)
{
	size_t size = bytes->size;
	AUTO_FREE void *packed = buf_take(bytes);
	CLEANUP(inflateEnd)
	z_stream stream = { .next_in = packed, .avail_in = (uInt)size };
	int status;

	if (size > INT_MAX)
		return error_new("cannot expand more than 2 GiB");
	status = inflateInit2(&stream, MAX_WBITS + WITH_GZIP_HEADER);
	while (status == Z_OK) {
		status = step(inflate, &stream, Z_NO_FLUSH, bytes);
		if (bytes->size > limit)
			return error_new(
				"expands to more than the limit of %zu MiB",
				limit >> 20);
		/* Gzip files may be joined end to end. */
		if (status == Z_STREAM_END && stream.avail_in)
			status = inflateReset(&stream);
	}
	if (status == Z_BUF_ERROR)
		return error_new("truncated: the gzip data stops at byte %zu",
				 size);
	if (status != Z_STREAM_END)
		return error_new("corrupt gzip data at byte %zu: %s",
				 size - stream.avail_in,
				 stream.msg ? stream.msg : zError(status));
	return NULL;
}
