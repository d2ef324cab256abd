// SPDX-License-Identifier: GPL-2.0-or-later
/* Serves many small reads of one file from a few blocks. */
#include "elf/block_cache.h"

#include <stdlib.h>
#include <string.h>

#define BLOCK_BYTES 1024

struct block {
	uint64_t number;
	uint8_t bytes[BLOCK_BYTES];
};

void block_cache_trim(struct block_cache *cache)
{
	for (size_t i = 0; i < ARRAY_SIZE(cache->blocks); i++)
		free(TAKE(cache->blocks[i]));
}

static const struct block *block_at(struct block_cache *cache, uint64_t number)
{
	struct block **slot = &cache->blocks[(uint32_t)number * 0x9e3779b1u >>
					     (32 - BLOCK_CACHE_BITS)];
	uint64_t offset = number * BLOCK_BYTES;

	if (*slot && (*slot)->number == number)
		return *slot;
	if (!*slot)
		*slot = xmalloc(sizeof(**slot));
	(*slot)->number = number;
	if (!elf_file_read(cache->elf, offset, (*slot)->bytes,
			   MIN(BLOCK_BYTES,
			       elf_file_info(cache->elf)->size - offset)))
		free(TAKE(*slot));
	return *slot;
}

bool block_cache_read(struct block_cache *cache, uint64_t file_offset,
		      void *out, size_t size)
{
	uint8_t *to = out;

	if (size > BLOCK_BYTES ||
	    !elf_file_contains(cache->elf,
			       (struct file_range){ file_offset, size }))
		return elf_file_read(cache->elf, file_offset, out, size);
	while (size) {
		const struct block *block =
			block_at(cache, file_offset / BLOCK_BYTES);
		size_t skip = file_offset % BLOCK_BYTES;
		size_t part = MIN(size, BLOCK_BYTES - skip);

		if (!block)
			return false;
		memcpy(to, block->bytes + skip, part);
		to += part;
		file_offset += part;
		size -= part;
	}
	return true;
}

bool block_cache_read_around(struct block_cache *cache, uint64_t address,
			     size_t before, void *out, size_t size)
{
	const struct elf_segment *seg =
		elf_file_segment_at(cache->elf, address);
	size_t missing, present;
	uint64_t into;

	if (!seg)
		return false;
	into = address - seg->address;
	missing = before > into ? before - into : 0;
	into -= before - missing;
	present = MIN(size - missing, seg->file_size - into);
	memset(out, 0, missing);
	memset((uint8_t *)out + missing + present, 0, size - missing - present);
	return block_cache_read(cache, seg->file_offset + into,
				(uint8_t *)out + missing, present);
}
