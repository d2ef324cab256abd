// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds an ELF file's sections by name, and its segments by address or offset. */
#include <string.h>

#include "elf/elf_file.h"

const struct elf_section *elf_section(const struct elf_file *obj,
				      const char *name)
{
	const struct elf_file_info *info = elf_file_info(obj);

	for (size_t i = 0; i < info->nr_sections; i++)
		if (!strcmp(info->sections[i].name, name))
			return &info->sections[i];
	return NULL;
}

bool elf_file_address_of(const struct elf_file *obj, uint64_t file_offset,
			 uint64_t *address)
{
	const struct elf_file_info *info = elf_file_info(obj);
	bool found = false;

	/* Where segments share bytes, the executable one is meant. */
	for (size_t i = 0; i < info->nr_segments; i++) {
		const struct elf_segment *seg = &info->segments[i];

		if (seg->type != PT_LOAD ||
		    file_offset - seg->file_offset >= seg->file_size ||
		    (found && !(seg->flags & PF_X)))
			continue;
		*address = file_offset - seg->file_offset + seg->address;
		if (seg->flags & PF_X)
			return true;
		found = true;
	}
	return found;
}

const struct elf_segment *elf_file_segment_at(const struct elf_file *obj,
					      uint64_t address)
{
	const struct elf_file_info *info = elf_file_info(obj);

	for (size_t i = 0; i < info->nr_segments; i++) {
		const struct elf_segment *seg = &info->segments[i];

		if (seg->type == PT_LOAD &&
		    address - seg->address < seg->file_size)
			return seg;
	}
	return NULL;
}

bool elf_file_offset_of(const struct elf_file *obj, uint64_t address,
			uint64_t *file_offset)
{
	const struct elf_segment *seg = elf_file_segment_at(obj, address);

	if (seg)
		*file_offset = address - seg->address + seg->file_offset;
	return seg;
}

bool elf_file_read_address(struct elf_file *obj, uint64_t address, void *out,
			   size_t size)
{
	const struct elf_segment *seg = elf_file_segment_at(obj, address);

	return seg && size <= seg->file_size - (address - seg->address) &&
	       elf_file_read(obj, address - seg->address + seg->file_offset,
			     out, size);
}
