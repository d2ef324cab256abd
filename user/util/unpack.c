// SPDX-License-Identifier: GPL-2.0-or-later
/* Unpacks zlib, gzip, xz and zstd data that is read a block at a time. */
#include "util/unpack.h"

#include <dlfcn.h>
#include <zlib.h>
#if WITH_LZMA
#include <lzma.h>
#endif

#define BLOCK_SIZE 65536
#define MAX_STEP (1U << 30)
#define ZLIB_OR_GZIP_WINDOW (MAX_WBITS + 32)
/* Enough for the dictionary of xz -9, of which only what is used is touched. */
#define MAX_XZ_MEMORY (80U << 20)

/* Its layout is that of libzstd's ZSTD_inBuffer and ZSTD_outBuffer. */
struct cursor {
	unsigned char *bytes;
	size_t size, at;
};

enum step {
	STEP_FAILED,
	STEP_MORE,
	STEP_FINISHED, /* a stream, which another may follow */
};

struct unpacker {
	struct packed_data left;
	struct cursor in;
	enum step last_step;
	enum step (*step)(struct unpacker *unpacker, struct cursor *out);
	void (*end)(struct unpacker *unpacker);
	union {
		z_stream zlib;
#if WITH_LZMA
		lzma_stream xz;
#endif
		struct {
			void *stream;
			size_t (*decompress)(void *stream, struct cursor *out,
					     struct cursor *in);
			unsigned int (*is_error)(size_t result);
			size_t (*release)(void *stream);
		} zstd;
	};
};

static enum step zlib_step(struct unpacker *unpacker, struct cursor *out)
{
	struct cursor *in = &unpacker->in;
	z_stream *stream = &unpacker->zlib;
	int result;

	stream->next_in = in->bytes + in->at;
	stream->avail_in = (uInt)(in->size - in->at);
	stream->next_out = out->bytes + out->at;
	stream->avail_out = (uInt)MIN(out->size - out->at, MAX_STEP);
	result = inflate(stream, Z_NO_FLUSH);
	in->at = (size_t)(stream->next_in - in->bytes);
	out->at = (size_t)(stream->next_out - out->bytes);
	if (result == Z_STREAM_END)
		return STEP_FINISHED;
	return result == Z_OK ? STEP_MORE : STEP_FAILED;
}

static void zlib_end(struct unpacker *unpacker)
{
	inflateEnd(&unpacker->zlib);
}

static struct error *zlib_start(struct unpacker *unpacker)
{
	if (inflateInit2(&unpacker->zlib, ZLIB_OR_GZIP_WINDOW) != Z_OK)
		return error_new("out of memory");
	unpacker->step = zlib_step;
	unpacker->end = zlib_end;
	return NULL;
}

#if WITH_LZMA
static enum step xz_step(struct unpacker *unpacker, struct cursor *out)
{
	lzma_stream *stream = &unpacker->xz;
	struct cursor *in = &unpacker->in;
	lzma_ret result;

	stream->next_in = in->bytes + in->at;
	stream->avail_in = in->size - in->at;
	stream->next_out = out->bytes + out->at;
	stream->avail_out = out->size - out->at;
	result = lzma_code(stream, LZMA_RUN);
	in->at = in->size - stream->avail_in;
	out->at = out->size - stream->avail_out;
	if (result == LZMA_STREAM_END)
		return STEP_FINISHED;
	return result == LZMA_OK ? STEP_MORE : STEP_FAILED;
}

static void xz_end(struct unpacker *unpacker)
{
	lzma_end(&unpacker->xz);
}

static struct error *xz_start(struct unpacker *unpacker)
{
	if (lzma_stream_decoder(&unpacker->xz, MAX_XZ_MEMORY, 0) != LZMA_OK)
		return error_new("out of memory");
	unpacker->step = xz_step;
	unpacker->end = xz_end;
	return NULL;
}
#else
#define xz_start(unpacker) error_not_built("unpacking xz", "LZMA")
#endif

#if WITH_ZSTD
#define ZSTD_LIBRARY "libzstd.so.1"

static enum step zstd_step(struct unpacker *unpacker, struct cursor *out)
{
	size_t result = unpacker->zstd.decompress(unpacker->zstd.stream, out,
						  &unpacker->in);

	if (unpacker->zstd.is_error(result))
		return STEP_FAILED;
	return result ? STEP_MORE : STEP_FINISHED;
}

static void zstd_end(struct unpacker *unpacker)
{
	unpacker->zstd.release(unpacker->zstd.stream);
}

/*
 * Few files need the library, so it is loaded on first use. These four functions
 * have been part of its stable interface since 1.0.
 */
static struct error *zstd_start(struct unpacker *unpacker)
{
	void *library = dlopen(ZSTD_LIBRARY, RTLD_NOW);
	void *(*create)(void);

	if (!library)
		return error_new("unpacking zstd needs " ZSTD_LIBRARY
				 ", which is not installed");
	create = dlsym(library, "ZSTD_createDCtx");
	unpacker->zstd.decompress = dlsym(library, "ZSTD_decompressStream");
	unpacker->zstd.is_error = dlsym(library, "ZSTD_isError");
	unpacker->zstd.release = dlsym(library, "ZSTD_freeDCtx");
	unpacker->zstd.stream = create ? create() : NULL;
	if (!unpacker->zstd.stream)
		return error_new("cannot start " ZSTD_LIBRARY);
	unpacker->step = zstd_step;
	unpacker->end = zstd_end;
	return NULL;
}
#else
#define zstd_start(unpacker) error_not_built("unpacking zstd", "ZSTD")
#endif

struct error *unpacker_new(const struct packed_data *data,
			   struct unpacker **out)
{
	CLEANUP(unpacker_free_at)
	struct unpacker *unpacker = xcalloc(1, sizeof(*unpacker));

	unpacker->left = *data;
	unpacker->in.bytes = xmalloc(BLOCK_SIZE);
	unpacker->last_step = STEP_MORE;
	if (data->compression == COMPRESSION_XZ)
		TRY(xz_start(unpacker));
	else if (data->compression == COMPRESSION_ZSTD)
		TRY(zstd_start(unpacker));
	else
		TRY(zlib_start(unpacker));
	*out = TAKE(unpacker);
	return NULL;
}

void unpacker_free(struct unpacker *unpacker)
{
	if (!unpacker)
		return;
	if (unpacker->end)
		unpacker->end(unpacker);
	free(unpacker->in.bytes);
	free(unpacker);
}

static bool refill(struct unpacker *unpacker)
{
	struct packed_data *left = &unpacker->left;
	struct cursor *in = &unpacker->in;

	if (in->at < in->size || !left->size)
		return true;
	in->at = 0;
	in->size = (size_t)MIN(left->size, BLOCK_SIZE);
	left->offset += in->size;
	left->size -= in->size;
	return left->read(left->source, left->offset - in->size, in->bytes,
			  in->size);
}

/* Linkers compress with zstd in parallel, and put the frames end to end. */
static bool is_at_end(const struct unpacker *unpacker)
{
	return unpacker->last_step == STEP_FINISHED &&
	       (unpacker->left.compression != COMPRESSION_ZSTD ||
		(unpacker->in.at == unpacker->in.size && !unpacker->left.size));
}

struct error *unpacker_read(struct unpacker *unpacker, void *out, size_t size,
			    size_t *got)
{
	struct cursor room = { .bytes = out, .size = size };

	while (room.at < size && !is_at_end(unpacker)) {
		size_t taken, made = room.at;

		if (!refill(unpacker))
			return error_new("it cannot be read");
		taken = unpacker->in.at;
		unpacker->last_step = unpacker->step(unpacker, &room);
		if (unpacker->last_step == STEP_FAILED ||
		    (unpacker->in.at == taken && room.at == made &&
		     !is_at_end(unpacker)))
			return error_new(
				"its compressed data is corrupt or cut short");
	}
	*got = room.at;
	return NULL;
}
