// SPDX-License-Identifier: GPL-2.0-or-later
/* MiniDebugInfo: the symbols that strip removed, kept in the program as xz. */
#include "symbols/minidebug.h"

#if WITH_LZMA
#include <lzma.h>

#define MAX_PACKED (16U << 20)
#define MAX_UNPACKED (64U << 20)
/* Enough for the dictionary of xz -9, of which only what is used is touched. */
#define MAX_DECODER_MEMORY (80U << 20)
#define MAX_RATIO 64
#define BLOCK_SIZE 65536

static bool unpack(const void *packed, size_t size, struct buf *out)
{
	size_t limit = MIN(MAX_UNPACKED, size * MAX_RATIO + BLOCK_SIZE);
	lzma_stream stream = LZMA_STREAM_INIT;
	lzma_ret result = lzma_stream_decoder(&stream, MAX_DECODER_MEMORY, 0);

	stream.next_in = packed;
	stream.avail_in = size;
	while (result == LZMA_OK && out->size < limit) {
		stream.next_out = buf_reserve(out, BLOCK_SIZE);
		stream.avail_out = BLOCK_SIZE;
		result = lzma_code(&stream, LZMA_FINISH);
		buf_commit(out, BLOCK_SIZE - stream.avail_out);
	}
	lzma_end(&stream);
	return result == LZMA_STREAM_END;
}

static struct object *embedded_object(struct object *obj)
{
	size_t size = 0;
	AUTO_FREE char *packed =
		layout_read_section(obj, ".gnu_debugdata", MAX_PACKED, &size);
	AUTO_BUF struct buf bytes = { 0 };
	struct object *embedded = NULL;

	if (packed && unpack(packed, size, &bytes))
		error_free(object_from_memory(bytes.data, bytes.size,
					      ".gnu_debugdata", &embedded));
	return embedded;
}

struct symtab *minidebug_symtab(struct object *obj)
{
	struct object *embedded = embedded_object(obj);
	struct symtab *table = embedded ? symtab_new(embedded, SHT_SYMTAB) :
					  NULL;

	if (table && !symtab_keep_names(table))
		symtab_free(TAKE(table));
	object_free(embedded);
	return table;
}
#else
struct symtab *minidebug_symtab(struct object *obj)
{
	return NULL;
}
#endif
