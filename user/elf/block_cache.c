// SPDX-License-Identifier: GPL-2.0-or-later
/* Serves many small reads of one file from a few blocks. */
#include "elf/block_cache.h"

#include <stdlib.h>
#include <string.h>

struct block {
	uint64_t number;
	uint8_t bytes[];
};

void block_cache_trim(struct block_cache *cache)
{
	for (size_t i = 0; i < ARRAY_SIZE(cache->blocks); i++)
		free(TAKE(cache->blocks[i]));
}

static const struct block *block_at(struct block_cache *cache, uint64_t number)
{
	uint32_t hash = (uint32_t)number * 0x9e3779b1u;
	struct block **slot = &cache->blocks[hash >> (32 - BLOCK_CACHE_BITS)];
	size_t size = (size_t)1 << cache->block_shift;
	uint64_t offset = number * size;

	if (*slot && (*slot)->number == number)
		return *slot;
	if (!*slot)
		*slot = xmalloc(sizeof(**slot) + size);
	(*slot)->number = number;
	size = MIN(size, elf_file_info(cache->elf)->size - offset);
	if (!elf_file_read(cache->elf, offset, (*slot)->bytes, size))
		free(TAKE(*slot));
	return *slot;
}

bool block_cache_read(struct block_cache *cache, uint64_t file_offset,
		      void *out, size_t size)
{
	size_t block_size = (size_t)1 << cache->block_shift;
	uint64_t file_size = elf_file_info(cache->elf)->size;
	uint8_t *to = out;

	if (size > MIN(block_size, file_size) || file_offset > file_size - size)
		return elf_file_read(cache->elf, file_offset, out, size);
	while (size) {
		const struct block *block =
			block_at(cache, file_offset >> cache->block_shift);
		size_t skip = file_offset & (block_size - 1);
		size_t part = MIN(size, block_size - skip);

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
