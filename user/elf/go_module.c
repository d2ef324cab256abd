// SPDX-License-Identifier: GPL-2.0-or-later
/* Searches a Go program's data for runtime.moduledata, which nothing points to. */
#include "elf/go_module.h"

#include <string.h>

#include "elf/elf_tables.h"

#define MAX_DATA_BYTES (64 << 20)
#define MIN_SEARCH_BYTES (256 << 10)
#define MAX_SEARCH_STEPS 8
/* Go's runtime alone is larger. */
#define MIN_PROGRAM_BYTES (512 << 10)
#define MAX_SEARCHED_SEGMENTS 2

static struct file_range find_relocations(struct elf_file *elf)
{
	const struct elf_section *section = elf_section(elf, ".rela.dyn");
	struct file_range range;

	if (!section)
		section = elf_section(elf, ".rela");
	range = section ? elf_section_range(section) :
			  elf_tables_data_relocations(elf);
	range.size = MIN(range.size, MAX_DATA_BYTES);
	return range;
}

/* Some linkers leave a pointer's value in its relocation alone. */
static void relocate(struct elf_file *elf, uint64_t address, uint8_t *bytes,
		     size_t size)
{
	struct elf_table table;
	GElf_Rela rela;

	if (!elf_file_info(elf)->is_64bit)
		return;
	elf_table_open(&table, elf, ELF_T_RELA, find_relocations(elf));
	while (elf_table_next(&table, &rela)) {
		uint64_t at = rela.r_offset - address;

		if (at <= size - 8 && !GELF_R_SYM(rela.r_info) &&
		    (GELF_R_TYPE(rela.r_info) == R_X86_64_RELATIVE ||
		     GELF_R_TYPE(rela.r_info) == R_AARCH64_RELATIVE))
			store_number(bytes + at, (uint64_t)rela.r_addend, 8,
				     elf_file_info(elf)->is_big_endian);
	}
}

/* In a few steps, as each takes a pass over the relocations. */
static bool search_data(const struct go_module_search *search, uint64_t address,
			uint64_t file_offset, uint64_t size)
{
	size_t needed = search->record_size, step;
	size_t word = elf_file_info(search->elf)->word_size;
	AUTO_FREE uint8_t *bytes = NULL;

	if (size > MIN(MAX_DATA_BYTES, elf_file_info(search->elf)->size))
		return false;
	step = (size_t)MAX(size / MAX_SEARCH_STEPS, MIN_SEARCH_BYTES) & ~7U;
	bytes = xmalloc(step + needed);
	for (uint64_t done = -address % word; done + needed <= size;
	     done += step) {
		size_t part = (size_t)MIN(step + needed, size - done);

		if (!elf_file_read(search->elf, file_offset + done, bytes,
				   part))
			return false;
		relocate(search->elf, address + done, bytes, part);
		for (size_t at = 0; at + needed <= part; at += word)
			if (search->accept(search->context, bytes + at))
				return true;
	}
	return false;
}

static bool search_section(const struct go_module_search *search,
			   const char *name)
{
	const struct elf_section *data = elf_section(search->elf, name);

	return data && search_data(search, data->address, data->file_offset,
				   data->size);
}

/* Without section names, the record is sought in the last writable segments. */
static bool search_segments(const struct go_module_search *search)
{
	const struct elf_file_info *info = elf_file_info(search->elf);
	unsigned int nr_searched = 0;

	if (info->size < MIN_PROGRAM_BYTES || elf_section(search->elf, ".text"))
		return false;
	for (size_t i = info->nr_segments;
	     i-- && nr_searched < MAX_SEARCHED_SEGMENTS;) {
		const struct elf_segment *seg = &info->segments[i];

		if (seg->type != PT_LOAD || !(seg->flags & PF_W) ||
		    !seg->file_size)
			continue;
		if (search_data(search, seg->address, seg->file_offset,
				MIN(seg->file_size, MAX_DATA_BYTES)))
			return true;
		nr_searched++;
	}
	return false;
}

bool go_module_find(const struct go_module_search *search)
{
	return search_section(search, ".go.module") ||
	       search_section(search, ".noptrdata") || search_segments(search);
}
