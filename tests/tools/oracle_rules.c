// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * oracle_rules FILE...: compares the rule that a table gives for the first and
 * the last byte of every row of every FDE with the rule that libdw gives.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "cfi/cfi_writer.h"
#include "support/task.h"
#include "ehprof/unwind/cfi.h"

struct check {
	struct elf_file *elf;
	struct unwind_tables *tables;
	struct unwind_table *table;
	const struct ehprof_isa_info *isa;
	struct ehprof_cfi cfi;
	uint64_t rows, replaced, unknown, different;
};

static enum ehprof_stop_reason interpret(struct check *check, uint64_t offset)
{
	struct unwind_table *table = check->table;
	s32 budget = INT32_MAX;

	if (!table || offset < table->start || offset >= table->end) {
		free(table);
		must(unwind_tables_build(check->tables, offset, &check->table));
		table = check->table;
	}
	check->cfi.table =
		(struct ehprof_table){ table->start, table->index, table->bytes,
				       table->nr_entries, table->size };
	check->cfi.table.swapped = table->swapped;
	return ehprof_cfi_interpret(&check->cfi, check->isa, offset, &budget);
}

/* libdw gives each operation with its offset, which is all that is needed. */
static bool same_expression(const struct check *check, uint32_t offset,
			    const Dwarf_Op *ops, size_t count)
{
	const struct ehprof_table *table = &check->cfi.table;
	struct ehprof_cursor cur;
	uint64_t size;

	cursor_init(&cur, table->bytes + offset, table->size - offset);
	size = cursor_uleb(&cur);
	for (size_t i = 0; i < count; i++)
		if (ops[i].offset >= size ||
		    cur.pos[ops[i].offset] != ops[i].atom)
			return false;
	return count;
}

static bool same_cfa(const struct check *check, const Dwarf_Op *ops,
		     size_t count)
{
	const struct ehprof_row *row = &check->cfi.row;

	if (row->cfa_is_expression)
		return same_expression(check, row->cfa_expression, ops, count);
	if (!count)
		return row->cfa_reg == EHPROF_NO_COLUMN;
	return count == 1 && ops->atom == DW_OP_bregx &&
	       ops->number == row->cfa_reg &&
	       (int64_t)ops->number2 == row->cfa_offset;
}

static bool same_register(const struct check *check, Dwarf_Frame *frame,
			  unsigned int column)
{
	enum ehprof_how how = check->cfi.row.how[column];
	int32_t value = check->cfi.row.value[column];
	Dwarf_Op room[3], *ops;
	bool is_value;
	size_t count;

	if (dwarf_frame_register(frame, (int)column, room, &ops, &count))
		return false;
	/* For a register with no rule, libdw answers from its idea of the ABI. */
	if (!count && how == EHPROF_SAME)
		return !ops ||
		       column != cfi_ra_column(elf_file_info(check->elf)->isa);
	if (!count)
		return how == EHPROF_UNDEFINED && ops;
	if (ops->atom == DW_OP_regx && count == 1)
		return how == EHPROF_IN_REGISTER && ops->number == (u32)value;

	is_value = ops[count - 1].atom == DW_OP_stack_value;
	count -= is_value + 1u; /* and the CFA, which comes first */
	if (ops++ != room)
		return how == (is_value ? EHPROF_IS_EXPRESSION :
					  EHPROF_AT_EXPRESSION) &&
		       same_expression(check, (u32)value, ops, count);
	if (how == EHPROF_SAME)
		return column == check->isa->sp && is_value && !count;
	return how == (is_value ? EHPROF_IS_OFFSET : EHPROF_AT_OFFSET) &&
	       value == (count ? (int64_t)ops->number : 0);
}

/* Returns what differs, or NULL. */
static const char *compare(struct check *check, Dwarf_Frame *frame,
			   uint64_t offset)
{
	bool is_signal;
	int ra = dwarf_frame_info(frame, NULL, NULL, &is_signal);
	Dwarf_Op *ops;
	size_t count;

	if (interpret(check, offset))
		return "no rule";
	if (ra != check->cfi.cie.ra_column ||
	    is_signal != check->cfi.signal_frame)
		return "CIE";
	if (dwarf_frame_cfa(frame, &ops, &count) ||
	    !same_cfa(check, ops, count))
		return "CFA";
	for (unsigned int column = 0; column <= check->isa->pc; column++)
		if (!same_register(check, frame, column))
			return "register";
	return NULL;
}

static void check_address(struct check *check, Dwarf_Frame *frame,
			  uint64_t address)
{
	struct address_info found;
	const char *difference;
	uint64_t offset;

	if (!elf_file_offset_of(check->elf, address, &offset) ||
	    !(difference = compare(check, frame, offset)))
		return;
	unwind_tables_address_info(check->tables, offset, &found);
	if (found.origin == RULE_STUB || found.origin == RULE_GO) {
		check->replaced++;
		return;
	}
	check->different++;
	printf("different %s 0x%" PRIx64 " %s\n",
	       elf_file_info(check->elf)->path, address, difference);
}

/* Asks libdw about every byte that no row of its own has yet covered. */
static void check_range(struct check *check, Dwarf_CFI *cfi, uint64_t address,
			uint64_t end)
{
	while (address < end) {
		Dwarf_Addr row_end;
		Dwarf_Frame *frame;
		Dwarf_Op *ops;
		size_t count;

		if (dwarf_cfi_addrframe(cfi, address, &frame)) {
			address++;
			continue;
		}
		dwarf_frame_info(frame, NULL, &row_end, NULL);
		row_end = MIN(MAX(row_end, address + 1), end);
		if (dwarf_frame_cfa(frame, &ops, &count)) {
			check->unknown++;
		} else {
			check->rows++;
			check_address(check, frame, address);
			check_address(check, frame, row_end - 1);
		}
		free(frame);
		address = row_end;
	}
}

static void check_file(struct check *check, const char *path)
{
	const struct unwind_tables_options opts = { .no_derive = true };
	const struct elf_file_info *info;
	Dwarf_CFI *cfi;
	Elf *libelf;

	must(elf_file_from_path(path, &check->elf));
	must(unwind_tables_new(check->elf, &opts, &check->tables));
	info = elf_file_info(check->elf);
	check->isa = ehprof_isa_info(info->isa);
	elf_version(EV_CURRENT);
	libelf = elf_begin(elf_file_fd(check->elf), ELF_C_READ, NULL);
	cfi = dwarf_getcfi_elf(libelf);
	for (size_t i = 0; cfi && i < info->nr_sections; i++)
		if (info->sections[i].flags & SHF_EXECINSTR)
			check_range(check, cfi, info->sections[i].address,
				    info->sections[i].address +
					    info->sections[i].size);
	dwarf_cfi_end(cfi);
	elf_end(libelf);
	free(TAKE(check->table));
	unwind_tables_free(check->tables);
	elf_file_free(check->elf);
}

int main(int argc, char **argv)
{
	static struct check check;

	for (int i = 1; i < argc; i++)
		check_file(&check, argv[i]);
	printf("files %d rows %" PRIu64 " different %" PRIu64
	       " replaced %" PRIu64 " unknown %" PRIu64 "\n",
	       argc - 1, check.rows, check.different, check.replaced,
	       check.unknown);
	return 0;
}
