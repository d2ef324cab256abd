/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Serves many small reads of one file from a few blocks. */
#ifndef EHPROF_ELF_BLOCK_CACHE_H
#define EHPROF_ELF_BLOCK_CACHE_H

#include "elf/elf_file.h"

#define BLOCK_CACHE_BITS 5
#define BLOCKS_OF_1K 10
#define BLOCKS_OF_4K 12

/* Set the first two members, and leave the rest zero. */
struct block_cache {
	struct elf_file *elf; /* borrowed */
	unsigned int block_shift; /* BLOCKS_OF_* */
	struct block *blocks[1 << BLOCK_CACHE_BITS];
};

/* Frees all its memory. It can still be used afterwards. */
void block_cache_trim(struct block_cache *cache);
/*
 * The byte at @file_offset, until the next call, or NULL. Its block has @size bytes
 * from there on, and @before bytes below it.
 */
const uint8_t *block_cache_lend(struct block_cache *cache, uint64_t file_offset,
				size_t *before, size_t *size);
bool block_cache_read(struct block_cache *cache, uint64_t file_offset,
		      void *out, size_t size);
/* Starts @before bytes below @address. Bytes outside its segment read as zeros. */
bool block_cache_read_around(struct block_cache *cache, uint64_t address,
			     size_t before, void *out, size_t size);

#endif
