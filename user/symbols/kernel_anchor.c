// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the addresses of a profile into those of an ELF file. */
#include "symbols/kernel_anchor.h"

#include "elf/elf_hash.h"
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
	if (is_kernel_itself(mapping_file))
		return xstrdup("vmlinux");
	return xstrdup(strcmp(mapping_file, "[vdso]") ? mapping_file : "vdso");
}

/* Fails if static functions share the name, as either may be meant. */
static bool find_symbol(struct elf_file *elf, const char *wanted, GElf_Sym *out)
{
	AUTO_BUF struct buf name = { 0 };
	struct symbol_tables tables;
	struct elf_table reader;
	size_t count = 0;
	GElf_Sym sym;

	if (!elf_tables_symbols(elf, SHT_SYMTAB, &tables))
		return false;
	elf_table_open(&reader, elf, ELF_T_SYM, tables.symbols);
	while (elf_table_next(&reader, &sym)) {
		if (sym.st_shndx == SHN_UNDEF ||
		    GELF_ST_TYPE(sym.st_info) == STT_OBJECT ||
		    !symtab_read_name(elf, tables.names, sym.st_name, &name) ||
		    strcmp(name.data, wanted) != 0)
			continue;
		*out = sym;
		count++;
	}
	return count == 1;
}

static bool anchor_kernel(struct anchor *anchor, const char *file)
{
	struct symbol_query symbol = { file + strlen(MAPPING_KERNEL) };
	AUTO_ELF_FILE struct elf_file *debug_file = NULL;
	struct debug_file_search search;

	if (!elf_section_of_type(anchor->elf, SHT_SYMTAB)) {
		debug_file_search_init(&search, anchor->opts, NULL, NULL);
		debug_file = debug_file_find(&search, anchor->elf);
	}
	/* A global symbol comes after any static one of its name, and so wins. */
	elf_hash_find_all(debug_file ?: anchor->elf, &symbol, 1);
	anchor->start = symbol.at.address;
	if (!strcmp(file, KERNEL_SCHEDULE_FILE))
		anchor->start = kernel_schedule_base(anchor->start);
	return symbol.found;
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

/* The kernel frees that code after the boot, and other code may come to lie there. */
static bool is_boot_code(const struct elf_file *elf, uint64_t address)
{
	elf_for_each_section(section, elf)
		if (address - section->address < section->size &&
		    (text_starts_with(section->name, ".init") ||
		     text_starts_with(section->name, ".exit")))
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
		return offset < anchor->size &&
		       !(is_kernel_itself(file) &&
			 is_boot_code(anchor->elf, *address));
	}
	return at->kind == FRAME_NATIVE && elf_file_has_code(anchor->elf) &&
	       elf_file_address_of(anchor->elf, mapping->file_offset + offset,
				   address);
}
