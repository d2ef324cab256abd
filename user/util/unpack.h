/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Unpacks zlib, gzip, xz and zstd data that is read a block at a time. */
#ifndef EHPROF_UTIL_UNPACK_H
#define EHPROF_UTIL_UNPACK_H

#include "util/error.h"

enum compression {
	COMPRESSION_NONE,
	COMPRESSION_ZLIB, /* or gzip */
	COMPRESSION_XZ,
	COMPRESSION_ZSTD,
};

struct packed_data {
	enum compression compression;
	/* Reads exactly @size bytes, or returns false. */
	bool (*read)(void *source, uint64_t offset, void *out, size_t size);
	void *source;
	uint64_t offset, size;
};

struct unpacker;

struct error *unpacker_new(const struct packed_data *data,
			   struct unpacker **out);
void unpacker_free(struct unpacker *unpacker);
DEFINE_CLEANUP(struct unpacker *, unpacker_free)
/* Sets @got to less than @size only at the end of the data. */
struct error *unpacker_read(struct unpacker *unpacker, void *out, size_t size,
			    size_t *got);

#endif
