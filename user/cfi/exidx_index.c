// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the entry for an address in .ARM.exidx (EHABI, section 6). */
#include "cfi/exidx_index.h"

#define ENTRY_BYTES 8ULL

void exidx_index_init(struct exidx_index *index, struct block_cache *blocks)
{
	const struct elf_file_info *info = elf_file_info(blocks->elf);

	elf_for_each_segment(seg, blocks->elf) {
		if (seg->type == PT_ARM_EXIDX && !index->blocks)
			*index = (struct exidx_index){
				blocks, seg->address, seg->file_offset,
				MIN(seg->file_size, info->size) / ENTRY_BYTES
			};
	}
}

struct exidx_entry exidx_index_entry(const struct exidx_index *index,
				     size_t position)
{
	uint64_t offset = position * ENTRY_BYTES,
		 address = index->address + offset;
	uint32_t words[2];

	if (position >= index->count ||
	    !block_cache_read(index->blocks, index->file_offset + offset, words,
			      sizeof(words)))
		return (struct exidx_entry){ .start = UINT64_MAX };
	return (struct exidx_entry){ exidx_follow_prel31(address, words[0]) &
					     ~1ULL,
				     address + 4, words[1] };
}

size_t exidx_index_search(const struct exidx_index *index, uint64_t address)
{
	size_t first = 0;

	for (size_t step = index->count; step;) {
		size_t half = step / 2;
		bool below = exidx_index_entry(index, first + half).start <
			     address;

		first += below ? half + 1 : 0;
		step = below ? step - half - 1 : half;
	}
	return first;
}
