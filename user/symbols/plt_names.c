// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds what a stub in the procedure linkage table calls. Linkers order stubs
 * as they like, so the stub's own code says which slot it jumps through.
 */

#include <string.h>

#include "arch/arch_ops.h"
#include "symbols/symtab.h"
#include "util/text.h"

#define MAX_RELOCATION_BYTES (4U << 20)
#define MAX_ENTRY_BYTES 20

static bool in_plt_section(const struct elf_file *elf, uint64_t address)
{
	elf_for_each_section(section, elf)
		if (address - section->address < section->size &&
		    (text_starts_with(section->name, ".plt") ||
		     !strcmp(section->name, ".iplt")))
			return true;
	return false;
}

static bool find_in_table(struct elf_file *elf, struct file_range range,
			  uint64_t slot, GElf_Rela *out)
{
	struct elf_table table;

	range.size = MIN(range.size, MAX_RELOCATION_BYTES);
	elf_table_open(&table, elf, ELF_T_RELA, range);
	while (elf_table_next(&table, out))
		if (out->r_offset == slot)
			return true;
	return false;
}

/* The slots of .plt.got are filled by the relocations for data. */
static bool find_among_data(struct elf_file *elf, uint64_t slot, GElf_Rela *out)
{
	struct file_range range = elf_tables_data_relocations(elf);
	uint64_t nameless = elf_file_info(elf)->is_64bit ?
				    elf_tables_dynamic(elf, DT_RELACOUNT) *
					    sizeof(Elf64_Rela) :
				    elf_tables_dynamic(elf, DT_RELCOUNT) *
					    sizeof(Elf32_Rel);

	if (nameless >= range.size)
		return false;
	range.offset += nameless;
	range.size -= nameless;
	return find_in_table(elf, range, slot, out);
}

static bool find_relocation(struct elf_file *elf, uint64_t slot, GElf_Rela *out)
{
	const struct elf_section *section = elf_section(elf, ".rela.plt");
	struct file_range range = { 0 };

	if (!section)
		section = elf_section(elf, ".rel.plt");
	if (!section)
		range = elf_tables_dynamic_range(elf, DT_JMPREL, DT_PLTRELSZ);
	else if (section->address &&
		 elf_file_offset_of(elf, section->address, &range.offset))
		range.size = section->size;
	/* Only a section's name tells a stub in .plt.got from a tail call. */
	return find_in_table(elf, range, slot, out) ||
	       (elf_file_info(elf)->nr_sections &&
		find_among_data(elf, slot, out));
}

bool plt_names_find(struct elf_file *elf, uint64_t address, struct buf *name,
		    uint64_t *resolver)
{
	const struct elf_file_info *info = elf_file_info(elf);
	const struct arch_ops *arch = arch_ops_find(info->isa);
	struct symbol_tables tables;
	GElf_Sym callee;
	GElf_Rela rela;
	uint64_t slot = 0;

	if (!arch || (info->nr_sections && !in_plt_section(elf, address)))
		return false;
	for (uint64_t back = address % arch->plt_align;
	     back < MAX_ENTRY_BYTES && !slot; back += arch->plt_align)
		slot = arch->plt_slot(elf, address - back, address);
	if (!slot || !find_relocation(elf, slot, &rela))
		return false;
	if (GELF_R_SYM(rela.r_info))
		return elf_tables_symbols(elf, SHT_DYNSYM, &tables) &&
		       elf_tables_symbol(elf, tables.symbols.offset,
					 GELF_R_SYM(rela.r_info), &callee) &&
		       symtab_read_name(elf, tables.names, callee.st_name,
					name);

	buf_truncate(name, 0);
	*resolver = (uint64_t)rela.r_addend;
	return info->is_64bit ||
	       elf_file_read_number_at(elf, slot, 4, resolver);
}
