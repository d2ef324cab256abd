// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the GOT of a MIPS binary, with or without section headers. */
#include "cfi/derive/mips_got.h"

#include "elf/elf_tables.h"

#define GP_OFFSET 0x7ff0
/* Beside a larger GOT there may be others, each with a gp of its own. */
#define MAX_SLOTS 8192

struct mips_got mips_got_find(struct elf_file *elf)
{
	struct mips_got got = { 0 };
	uint64_t nr_locals, nr_globals;

	if (elf_file_info(elf)->isa != EHPROF_ISA_MIPS)
		return got;
	got.start = elf_tables_dynamic(elf, DT_PLTGOT);
	got.first_symbol = elf_tables_dynamic(elf, DT_MIPS_GOTSYM);
	nr_locals = elf_tables_dynamic(elf, DT_MIPS_LOCAL_GOTNO);
	nr_globals =
		elf_tables_dynamic(elf, DT_MIPS_SYMTABNO) - got.first_symbol;
	if (nr_locals > MAX_SLOTS || nr_globals > MAX_SLOTS - nr_locals)
		return (struct mips_got){ 0 };
	got.gp = got.start + GP_OFFSET;
	got.globals = got.start + 4 * nr_locals;
	got.end = got.globals + 4 * nr_globals;
	return got;
}
