/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the entry for an address in .ARM.exidx. */
#ifndef EHPROF_CFI_EXIDX_INDEX_H
#define EHPROF_CFI_EXIDX_INDEX_H

#include "ehprof/unwind/cursor.h"
#include "elf/block_cache.h"

/* All zero has no entries. */
struct exidx_index {
	struct block_cache *blocks;
	uint64_t address, file_offset;
	size_t count;
};

struct exidx_entry {
	uint64_t start; /* of its function; UINT64_MAX if there is no such entry */
	uint64_t data_address;
	uint32_t data;
};

/* Borrows @blocks. */
void exidx_index_init(struct exidx_index *index, struct block_cache *blocks);
/* The position of the first entry that starts at or above @address. */
size_t exidx_index_search(const struct exidx_index *index, uint64_t address);
struct exidx_entry exidx_index_entry(const struct exidx_index *index,
				     size_t position);

/* Where the 31-bit offset in the @word at @address leads. */
static inline uint64_t exidx_follow_prel31(uint64_t address, uint32_t word)
{
	return (uint32_t)(address + ehprof_extend_sign(word & INT32_MAX, 31));
}

#endif
