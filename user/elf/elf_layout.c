// SPDX-License-Identifier: GPL-2.0-or-later
/* What an ELF file's headers say of where its parts lie, and how it writes numbers. */
#include "elf/elf_file.h"

#define FIRST_PLACED_ADDRESS 0x1000

const struct elf_section *elf_section(const struct elf_file *elf,
				      const char *name)
{
	elf_for_each_section(section, elf)
		if (!strcmp(section->name, name))
			return section;
	return NULL;
}

bool elf_file_address_of(const struct elf_file *elf, uint64_t file_offset,
			 uint64_t *address)
{
	bool found = false;

	/* Where segments share bytes, the executable one is meant. */
	elf_for_each_segment(seg, elf) {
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

const struct elf_segment *elf_file_segment_at(const struct elf_file *elf,
					      uint64_t address)
{
	elf_for_each_segment(seg, elf)
		if (seg->type == PT_LOAD &&
		    address - seg->address < seg->file_size)
			return seg;
	return NULL;
}

bool elf_file_offset_of(const struct elf_file *elf, uint64_t address,
			uint64_t *file_offset)
{
	const struct elf_segment *seg = elf_file_segment_at(elf, address);

	if (seg)
		*file_offset = address - seg->address + seg->file_offset;
	return seg;
}

bool elf_file_read_address(struct elf_file *elf, uint64_t address, void *out,
			   size_t size)
{
	const struct elf_segment *seg = elf_file_segment_at(elf, address);

	return seg && size <= seg->file_size - (address - seg->address) &&
	       elf_file_read(elf, address - seg->address + seg->file_offset,
			     out, size);
}

const struct elf_section *elf_section_at(const struct elf_file *elf,
					 uint32_t index)
{
	return index < elf_file_info(elf)->nr_sections ?
		       &elf_file_info(elf)->sections[index] :
		       NULL;
}

const struct elf_section *elf_section_of_type(const struct elf_file *elf,
					      uint32_t type)
{
	elf_for_each_section(section, elf)
		if (section->type == type)
			return section;
	return NULL;
}

bool elf_file_has_code(const struct elf_file *elf)
{
	const struct elf_section *text = elf_section(elf, ".text");

	return !text || text->type != SHT_NOBITS;
}

bool elf_file_has_dwarf(const struct elf_file *elf)
{
	const struct elf_section *info = elf_section(elf, ".debug_info");

	return info ? info->type != SHT_NOBITS :
		      elf_section(elf, ".zdebug_info") != NULL;
}

uint64_t *elf_file_place_sections(const struct elf_file *elf)
{
	uint64_t *addresses =
		xcalloc(elf_file_info(elf)->nr_sections + 1, sizeof(uint64_t));
	uint64_t next = FIRST_PLACED_ADDRESS;

	elf_for_each_section(section, elf) {
		if (!(section->flags & SHF_EXECINSTR))
			continue;
		addresses[section->index] = next;
		/* With a gap, so that one section's end is no other's start. */
		next += section->size + 16;
	}
	return addresses;
}

bool elf_file_contains(const struct elf_file *elf, struct file_range range)
{
	uint64_t size = elf_file_info(elf)->size;

	return range.offset <= size && range.size <= size - range.offset;
}

bool elf_file_read_number(struct elf_file *elf, uint64_t file_offset,
			  size_t size, uint64_t *value)
{
	uint8_t bytes[sizeof(*value)];

	if (!elf_file_read(elf, file_offset, bytes, size))
		return false;
	*value = elf_file_number(elf, bytes, size);
	return true;
}

bool elf_file_read_number_at(struct elf_file *elf, uint64_t address,
			     size_t size, uint64_t *value)
{
	uint8_t bytes[sizeof(*value)];

	if (!elf_file_read_address(elf, address, bytes, size))
		return false;
	*value = elf_file_number(elf, bytes, size);
	return true;
}

bool elf_file_decode(const struct elf_file *elf, Elf_Type type,
		     const void *records, size_t index, void *out)
{
	const struct elf_file_info *info = elf_file_info(elf);
	size_t size = elf_record_size(info->is_64bit, type);
	GElf_Shdr copy; /* no record is larger */

	memcpy(&copy, (const char *)records + index * size, size);
	if (!elf_record_to_host(info->is_64bit, info->is_big_endian, type,
				&copy, size))
		return false;
	elf_record_widen(info->is_64bit, type, &copy, size, out);
	return true;
}
