// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the addresses of a profile into those of an ELF file. */
#include "symbols/kernel_anchor.h"

#include "elf/elf_machine.h"
#include "symbols/kernel_mappings.h"
#include "symbols/symtab.h"
#include "util/text.h"

/* The part of a module's mapping after the prefix, or NULL. */
static const char *module_of(const char *file)
{
	return text_starts_with(file, KERNEL_MODULE_FILE) ?
		       file + strlen(KERNEL_MODULE_FILE) :
		       NULL;
}

static bool is_kernel_itself(const char *file)
{
	return !strcmp(file, KERNEL_STEXT_FILE) ||
	       !strcmp(file, KERNEL_SCHEDULE_FILE);
}

char *kernel_anchor_file_name(const char *mapping_file)
{
	const char *module = module_of(mapping_file);

	if (module)
		return xasprintf("%.*s.ko", (int)strcspn(module, ":@"), module);
	return xstrdup(is_kernel_itself(mapping_file) ? "vmlinux" :
							mapping_file);
}

/* Fails if static functions share the name, as either may be meant. */
static bool find_symbol(struct elf_file *elf, const char *wanted, GElf_Sym *out)
{
	AUTO_BUF struct buf name = { 0 };
	struct symbol_tables tables;
	struct elf_table reader;
	size_t count = 0;
	GElf_Sym sym;

	if (!elf || !elf_tables_symbols(elf, SHT_SYMTAB, &tables))
		return false;
	elf_table_open(&reader, elf, ELF_T_SYM, tables.symbols);
	while (elf_table_next(&reader, &sym)) {
		bool is_module = elf_file_info(elf)->type == ET_REL;

		if (sym.st_shndx == SHN_UNDEF ||
		    GELF_ST_TYPE(sym.st_info) == STT_OBJECT ||
		    (!is_module && GELF_ST_BIND(sym.st_info) != STB_GLOBAL) ||
		    !symtab_read_name(elf, tables.names, sym.st_name, &name) ||
		    strcmp(name.data, wanted) != 0)
			continue;
		*out = sym;
		count++;
		if (!is_module)
			break;
	}
	return count == 1;
}

static bool find_symbol_anywhere(const struct anchor *anchor, const char *name,
				 GElf_Sym *out)
{
	AUTO_ELF_FILE struct elf_file *debug_file = NULL;
	struct debug_file_search search;

	if (elf_section_of_type(anchor->elf, SHT_SYMTAB))
		return find_symbol(anchor->elf, name, out);
	debug_file_search_init(&search, anchor->opts, NULL, NULL);
	debug_file = debug_file_find(&search, anchor->elf);
	return find_symbol(debug_file, name, out);
}

static bool anchor_kernel(struct anchor *anchor, const char *file)
{
	GElf_Sym sym;

	if (!find_symbol_anywhere(anchor, file + strlen(MAPPING_KERNEL), &sym))
		return false;
	anchor->start = sym.st_value;
	if (!strcmp(file, KERNEL_SCHEDULE_FILE))
		anchor->start = kernel_schedule_base(sym.st_value);
	return true;
}

static bool anchor_module(struct anchor *anchor, const char *module)
{
	AUTO_FREE uint64_t *placed = elf_file_place_sections(anchor->elf);
	const char *part = module + strcspn(module, ":@");
	const struct elf_section *section;
	GElf_Sym sym = { 0 };

	if (*part != '@')
		section = elf_section(anchor->elf, *part ? part + 1 : ".text");
	else if (find_symbol(anchor->elf, part + 1, &sym))
		section = elf_section_at(anchor->elf, sym.st_shndx);
	else
		return false;
	sym.st_value = elf_machine_code_address(anchor->elf, sym.st_value);
	if (!section || sym.st_value > section->size)
		return false;
	anchor->start = placed[section->index] + sym.st_value;
	/* The kernel orders a module's sections in its own way. */
	anchor->size = section->size - sym.st_value;
	return placed[section->index];
}

/*
 * ehprof's mappings start at a segment's own address. That matters for a debug
 * file, whose file offsets are not the program's.
 */
static bool anchor_segment(struct anchor *anchor,
			   const struct profile_mapping *mapping)
{
	anchor->start = mapping->start;
	elf_for_each_segment(seg, anchor->elf)
		if (elf_segment_is_code(seg) && seg->address == mapping->start)
			return true;
	return false;
}

bool kernel_anchor_address(struct anchor *anchor, uint32_t location,
			   uint64_t *address)
{
	const struct profile *profile = anchor->profile;
	const struct profile_location *at = &profile->locations.items[location];
	const struct profile_mapping *mapping =
		&profile->mappings.items[at->mapping];
	const char *file = profile_string(profile, mapping->file);
	uint64_t offset = at->address - mapping->start;

	if (at->address < mapping->start)
		return false;
	if (anchor->mapping != at->mapping) {
		anchor->mapping = at->mapping;
		anchor->size = UINT64_MAX;
		if (module_of(file))
			anchor->is_found =
				anchor_module(anchor, module_of(file));
		else if (is_kernel_itself(file))
			anchor->is_found = anchor_kernel(anchor, file);
		else
			anchor->is_found = at->kind == FRAME_NATIVE &&
					   anchor_segment(anchor, mapping);
	}
	if (anchor->is_found) {
		*address = anchor->start + offset;
		return offset < anchor->size;
	}
	return at->kind == FRAME_NATIVE && elf_file_has_code(anchor->elf) &&
	       elf_file_address_of(anchor->elf, mapping->file_offset + offset,
				   address);
}
