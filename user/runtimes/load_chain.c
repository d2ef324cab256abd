// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes the chains of loads that describe an interpreter, and follows them. */
#include "runtimes/load_chain.h"

#include "elf/byte_order.h"

void load_chain_identity(struct ehprof_load_chain *chain)
{
	*chain = (struct ehprof_load_chain){ .mask = UINT64_MAX };
}

void load_chain_pointer(struct ehprof_load_chain *chain, int offset)
{
	chain->offset[chain->nr_loads++] = offset;
	chain->mask = UINT64_MAX;
}

void load_chain_number(struct ehprof_load_chain *chain, unsigned int word,
		       int offset, unsigned int size)
{
	unsigned int within = (unsigned int)offset % word;

	load_chain_pointer(chain, offset - (int)within);
	chain->shift =
		(uint16_t)(8 * (HOST_IS_BIG_ENDIAN ? word - size - within :
						     within));
	chain->mask >>= 64 - 8 * size;
}

uint64_t load_chain_follow(const struct ehprof_load_chain *chain,
			   const struct remote_memory *memory,
			   unsigned int word, uint64_t value)
{
	for (size_t i = 0; i < chain->nr_loads; i++) {
		uint64_t address = value + (uint64_t)(int64_t)chain->offset[i];

		if (!remote_memory_number(memory, address & ~(word - 1ULL),
					  word, &value))
			return 0;
	}
	return value >> chain->shift & chain->mask;
}
