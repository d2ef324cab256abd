// SPDX-License-Identifier: GPL-2.0-or-later
/* Names a variable. Few are asked for, so the symbols are searched and not indexed. */
#include "symbols/symtab.h"

#include <inttypes.h>

#include "symbols/demangle.h"

/* A larger one holds a lock among other things. */
#define MAX_LOCK_BYTES 56

bool variable_address(const struct elf_file *elf, uint64_t offset,
		      uint64_t *address)
{
	bool has_code = false;

	elf_for_each_segment(segment, elf) {
		if (elf_segment_is_code(segment)) {
			*address = offset - segment->file_offset +
				   segment->address;
			has_code = true;
		} else if (has_code && segment->type == PT_LOAD &&
			   *address - segment->address < segment->memory_size) {
			return true;
		}
	}
	return false;
}

bool variable_name_add(struct elf_file *elf, uint32_t type, uint64_t address,
		       struct buf *out)
{
	AUTO_BUF struct buf name = { 0 };
	struct symbol_tables tables;
	struct elf_table reader;
	GElf_Sym sym;

	if (!elf_tables_symbols(elf, type, &tables))
		return false;
	elf_table_open(&reader, elf, ELF_T_SYM, tables.symbols);
	while (elf_table_next(&reader, &sym)) {
		if (GELF_ST_TYPE(sym.st_info) != STT_OBJECT ||
		    sym.st_shndx == SHN_UNDEF ||
		    address - sym.st_value >= sym.st_size ||
		    !symtab_read_name(elf, tables.names, sym.st_name, &name))
			continue;
		demangle_add(out, name.data);
		if (sym.st_size > MAX_LOCK_BYTES && address != sym.st_value)
			buf_printf(out, "+0x%" PRIx64, address - sym.st_value);
		return true;
	}
	return false;
}
