// SPDX-License-Identifier: GPL-2.0-or-later
/* Builds the tables of any ELF file, and interprets the rules in them. */
#include <stdlib.h>

#include "elf/needed.h"
#include "cfi/unwind_tables.h"
#include "elf/upx.h"
#include "ehprof/unwind/cfi.h"

#define MAX_SEGMENTS 6
#define MAX_LOOKUPS 32

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_table(struct unwind_tables *tables, enum ehprof_isa isa,
			const struct unwind_table *table)
{
	struct ehprof_cfi cfi = { .table = { table->start, table->index,
					     table->bytes, table->nr_entries,
					     table->size } };

	if (table->size + table->nr_entries * sizeof(*table->index) >
	    TABLE_MAX_BYTES)
		abort();
	for (uint32_t i = 1; i < table->nr_entries; i++)
		if (table->index[i].start <= table->index[i - 1].start)
			abort();
	for (uint32_t i = 0; i < table->nr_entries && i < MAX_LOOKUPS; i++) {
		uint64_t offset =
			table->start + (uint32_t)MAX(table->index[i].start, 0);
		struct address_info found;
		s32 budget = 1000;

		if (ehprof_cfi_interpret(&cfi, ehprof_isa_info(isa), offset,
					 &budget) == EHPROF_STOP_NO_INFO)
			abort();
		if (i % 8 == 0)
			unwind_tables_address_info(tables, offset, &found);
	}
}

static void check_file(struct elf_file *elf)
{
	/* Derived rules have a fuzzer of their own. */
	const struct unwind_tables_options opts = { .no_derive = true };
	const struct elf_file_info *info = elf_file_info(elf);
	struct unwind_tables *tables = NULL;

	error_free(unwind_tables_new(elf, &opts, &tables));
	for (size_t i = 0; tables && i < MIN(info->nr_segments, MAX_SEGMENTS);
	     i++) {
		uint64_t offset = info->segments[i].file_offset;
		AUTO_FREE struct unwind_table *table = NULL;

		if (!(info->segments[i].flags & PF_X))
			continue;
		if (unwind_tables_build(tables, offset, &table) ||
		    table->start > offset)
			abort();
		check_table(tables, info->isa, table);
		unwind_tables_trim(tables);
	}
	unwind_tables_free(tables);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct elf_file *elf = NULL;

	if (size && data[0] < EHPROF_NR_ISAS)
		error_free(
			elf_file_from_code(data, size, data[0], "code", &elf));
	else
		error_free(elf_file_from_memory(data, size, "input", &elf));
	if (elf) {
		struct needed needed = { 0 };

		check_file(elf);
		needed_read(elf, &needed);
		vec_free(&needed.names);
		free(upx_unpack(elf, 1U << 20, &size));
	}
	elf_file_free(elf);
	return 0;
}
