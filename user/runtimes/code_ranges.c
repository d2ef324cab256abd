// SPDX-License-Identifier: GPL-2.0-or-later
/* Some of a DSO's code, by file offsets. */
#include "runtimes/code_ranges.h"

#include "arch/arch_ops.h"

void code_ranges_add(struct code_ranges *ranges, struct elf_file *elf,
		     uint64_t address, uint64_t size)
{
	uint64_t offset;

	address = arch_ops_code_address(elf, address);
	if (ranges->nr_parts == MAX_CODE_RANGES ||
	    !elf_file_offset_of(elf, address, &offset))
		return;
	ranges->parts[ranges->nr_parts].start = offset;
	ranges->parts[ranges->nr_parts++].end = offset + size;
}

void code_ranges_add_whole_file(struct code_ranges *ranges)
{
	*ranges = (struct code_ranges){ { { 0, UINT64_MAX } }, 1 };
}

bool code_ranges_holds(const struct code_ranges *ranges, uint64_t file_offset)
{
	for (size_t i = 0; i < ranges->nr_parts; i++)
		if (file_offset >= ranges->parts[i].start &&
		    file_offset < ranges->parts[i].end)
			return true;
	return false;
}
