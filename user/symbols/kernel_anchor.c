// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the addresses of a profile into those of an ELF file. */
#include "symbols/kernel_anchor.h"

#include "symbols/debug_file_search.h"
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

char *anchor_file_name(const char *mapping_file)
{
	const char *module = module_of(mapping_file);

	if (module)
		return xasprintf("%.*s.ko", (int)strcspn(module, ":@"), module);
	return xstrdup(is_kernel_itself(mapping_file) ? "vmlinux" :
							mapping_file);
}

/* Fails if static functions share the name, as either may be meant. */
static bool find_symbol(struct elf_file *obj, const char *wanted,
			Elf64_Sym *out)
{
	AUTO_BUF struct buf name = { 0 };
	struct symbol_tables tables;
	struct table_reader reader;
	size_t count = 0;
	Elf64_Sym sym;

	if (!obj || !layout_symbol_tables(obj, SHT_SYMTAB, &tables))
		return false;
	layout_read_symbols(&reader, obj, tables.symbols);
	while (layout_next_symbol(&reader, &sym)) {
		bool is_module = elf_file_info(obj)->type == ET_REL;

		if (sym.st_shndx == SHN_UNDEF ||
		    ELF64_ST_TYPE(sym.st_info) == STT_OBJECT ||
		    (!is_module && ELF64_ST_BIND(sym.st_info) != STB_GLOBAL) ||
		    !symtab_read_name(obj, tables.names, sym.st_name, &name) ||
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
				 Elf64_Sym *out)
{
	struct elf_file *debug_file;
	struct finder finder;
	bool found;

	if (elf_section_of_type(anchor->obj, SHT_SYMTAB))
		return find_symbol(anchor->obj, name, out);
	finder_init(&finder, anchor->opts, NULL, NULL);
	debug_file = finder_debug_file(&finder, anchor->obj);
	found = find_symbol(debug_file, name, out);
	elf_file_free(debug_file);
	finder_free(&finder);
	return found;
}

static bool anchor_kernel(struct anchor *anchor, const char *file)
{
	Elf64_Sym sym;

	if (!find_symbol_anywhere(anchor, file + strlen(MAPPING_KERNEL), &sym))
		return false;
	anchor->start = sym.st_value;
	if (!strcmp(file, KERNEL_SCHEDULE_FILE))
		anchor->start = kernel_schedule_base(sym.st_value);
	return true;
}

static bool anchor_module(struct anchor *anchor, const char *module)
{
	AUTO_FREE uint64_t *placed = elf_file_place_sections(anchor->obj);
	const char *part = module + strcspn(module, ":@");
	const struct elf_section *section;
	Elf64_Sym sym = { 0 };

	if (*part != '@')
		section = elf_section(anchor->obj, *part ? part + 1 : ".text");
	else if (find_symbol(anchor->obj, part + 1, &sym))
		section = elf_section_at(anchor->obj, sym.st_shndx);
	else
		return false;
	if (elf_file_info(anchor->obj)->isa == EHPROF_ISA_ARM)
		sym.st_value &= ~1ULL; /* the Thumb bit */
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
	const struct elf_file_info *info = elf_file_info(anchor->obj);

	anchor->start = mapping->start;
	for (size_t i = 0; i < info->nr_segments; i++) {
		if (elf_segment_is_code(&info->segments[i]) &&
		    info->segments[i].address == mapping->start)
			return true;
	}
	return false;
}

bool anchor_address(struct anchor *anchor, uint32_t location, uint64_t *address)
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
	return at->kind == FRAME_NATIVE && elf_file_has_code(anchor->obj) &&
	       elf_file_address_of(anchor->obj, mapping->file_offset + offset,
				   address);
}
