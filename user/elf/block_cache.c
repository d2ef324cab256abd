// SPDX-License-Identifier: GPL-2.0-or-later
/* Serves many small reads of one file from a few blocks. */
#include "elf/block_cache.h"

#include <stdlib.h>
#include <string.h>

struct block {
	uint64_t start;
	size_t size; /* less than the others only at the end of the file */
	uint8_t bytes[];
};

void block_cache_trim(struct block_cache *cache)
{
	for (size_t i = 0; i < ARRAY_SIZE(cache->blocks); i++)
		free(TAKE(cache->blocks[i]));
}

static void fill(struct block_cache *cache, struct block **slot,
		 uint64_t offset)
{
	uint64_t file_size = elf_file_info(cache->elf)->size;
	size_t size = (size_t)1 << cache->block_shift;
	struct block *block = *slot ?: xmalloc(sizeof(*block) + size);

	block->start = offset - offset % size;
	block->size = MIN(size, file_size - block->start);
	if (offset >= file_size ||
	    !elf_file_read(cache->elf, block->start, block->bytes, block->size))
		free(TAKE(block));
	*slot = block;
}

const uint8_t *block_cache_lend(struct block_cache *cache, uint64_t file_offset,
				size_t *before, size_t *size)
{
	uint32_t hash =
		(uint32_t)(file_offset >> cache->block_shift) * 0x9e3779b1u;
	struct block **slot = &cache->blocks[hash >> (32 - BLOCK_CACHE_BITS)];

	if (!*slot || file_offset - (*slot)->start >= (*slot)->size)
		fill(cache, slot, file_offset);
	if (!*slot)
		return NULL;
	*before = (size_t)(file_offset - (*slot)->start);
	*size = (*slot)->size - *before;
	return (*slot)->bytes + *before;
}

bool block_cache_read(struct block_cache *cache, uint64_t file_offset,
		      void *out, size_t size)
{
	if (size >> cache->block_shift)
		return elf_file_read(cache->elf, file_offset, out, size);
	for (size_t before, part; size; size -= part, file_offset += part) {
		const uint8_t *bytes =
			block_cache_lend(cache, file_offset, &before, &part);

		if (!bytes)
			return false;
		part = MIN(size, part);
		out = mempcpy(out, bytes, part);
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
