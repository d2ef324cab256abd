// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * How far a symbol without a size reaches. What follows it may be a function
 * whose own symbol was stripped, which the unwind tables still list.
 */
#include "symbols/symtab.h"

#include "arch/arch_ops.h"

/* Version 1, a 4-byte pointer and count, then pairs of 4-byte offsets. */
static const unsigned char usual_eh_frame_hdr[] = { 1, 0x1b, 0x03, 0x3b };
#define EH_FRAME_HDR_SIZE 12
#define ENTRY_SIZE 8

static bool read_function_start(struct elf_file *elf,
				const struct elf_segment *table, uint64_t at,
				uint64_t *start)
{
	uint64_t offset;

	if (!elf_file_read_number(elf, table->file_offset + at, 4, &offset))
		return false;
	if (table->type == PT_GNU_EH_FRAME)
		*start = table->address + ehprof_extend_sign(offset, 32);
	else
		*start = (table->address + at +
			  ehprof_extend_sign(offset & 0x7fffffff, 31)) &
			 ~1ULL;
	return true;
}

/* The last function to start at or before @address, or 0. */
static uint64_t function_before(struct elf_file *elf,
				const struct elf_segment *table, uint64_t first,
				uint64_t address)
{
	uint64_t low = 0, high = (table->file_size - first) / ENTRY_SIZE;
	uint64_t found = 0, start;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;

		if (!read_function_start(elf, table,
					 first + middle * ENTRY_SIZE, &start))
			return 0;
		if (start <= address) {
			found = start;
			low = middle + 1;
		} else {
			high = middle;
		}
	}
	return found;
}

static bool is_searchable(struct elf_file *elf, const struct elf_segment *table)
{
	unsigned char header[sizeof(usual_eh_frame_hdr)];

	return table->type == PT_GNU_EH_FRAME &&
	       table->file_size >= EH_FRAME_HDR_SIZE &&
	       elf_file_read(elf, table->file_offset, header, sizeof(header)) &&
	       !memcmp(header, usual_eh_frame_hdr, sizeof(header));
}

bool unsized_symbols_reach(struct elf_file *elf, const char *name,
			   uint64_t start, uint64_t address)
{
	const struct elf_file_info *info = elf_file_info(elf);
	const struct arch_ops *arch = arch_ops_find(info->isa);

	/* GCC's start-up files end with it, and the program's code comes next. */
	if (!strcmp(name, "frame_dummy"))
		return address == start;
	elf_for_each_segment(table, elf) {
		uint64_t function = 0;

		if (is_searchable(elf, table))
			function = function_before(elf, table,
						   EH_FRAME_HDR_SIZE, address);
		else if (arch && arch->has_exidx && table->type == PT_ARM_EXIDX)
			function = function_before(elf, table, 0, address);
		if (function > start)
			return false;
	}
	return true;
}
