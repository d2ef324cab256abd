// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Prints the rules derived for a file whose tables are ignored, a span a line:
 *
 *   START END FUNCTION outermost
 *   START END FUNCTION REG+OFFSET[,REG+OFFSET]... [REG=OFFSET|REG=lost|ra=rREG]...
 *
 * The CFA is the first sum, and the others are known to equal it. With -q it
 * prints only the bytes analyzed, the CPU time in ns and the peak RSS in KiB.
 * Two modes heed the tables: -c prints the bytes of each rule origin, and -k
 * each table's range and whether it has derived rules.
 */
#include <inttypes.h>
#include <stdio.h>

#include "cfi/providers/from_machine_code.h"
#include "cfi/unwind_tables.h"
#include "util/clock.h"

static void print_span(void *context, const struct span *span)
{
	const struct insn_decoder *arch = context;
	struct row row;

	if (!arch)
		return;
	frame_to_row(arch, &span->frame, &row);
	if (row.kind == ROW_UNKNOWN)
		return;
	printf("%x %x %x ", span->start, span->end, span->function);
	if (row.kind == ROW_OUTERMOST) {
		puts("outermost");
		return;
	}
	printf("%d+%d", row.cfa_reg, row.cfa_offset);
	for (int reg = 0; reg < EHPROF_NR_REGS; reg++) {
		int32_t offset = frame_pointer(arch, &span->frame, reg);

		if (offset != NOWHERE && reg != row.cfa_reg)
			printf(",%d+%d", reg, -offset);
	}
	for (int reg = 0; reg < EHPROF_NR_REGS; reg++) {
		if (row.saved & REG_BIT(reg))
			printf(" %d=%d", reg, row.offset[reg]);
		if (row.lost & REG_BIT(reg))
			printf(" %d=lost", reg);
	}
	if (row.ra_in_reg)
		printf(" %d=r%d", arch->ra, row.ra_reg);
	putchar('\n');
}

/* Unlike getrusage(), this leaves out what the parent had before the exec. */
static long peak_kib(void)
{
	FILE *status = fopen("/proc/self/status", "re");
	char line[256];
	long kib = 0;

	while (status && fgets(line, sizeof(line), status)) {
		if (!strncmp(line, "VmHWM:", 6))
			kib = strtol(line + 6, NULL, 10);
	}
	if (status)
		fclose(status);
	return kib;
}

static int dump(struct elf_file *elf, bool quiet, uint64_t limit)
{
	const struct elf_file_info *info = elf_file_info(elf);
	const struct elf_section *text = elf_section(elf, ".text");
	uint64_t start = text ? text->address : 0;
	uint64_t size = MIN(text ? text->size : INT32_MAX, limit);
	struct cfi_context context = { .elf = elf,
				       .info = info,
				       .arch = arch_ops_find(info->isa) };
	void *state = derive_provider.open(&context);

	if (!state)
		return 1;
	derive_spans(state, start, start + size, print_span,
		     quiet ? NULL : (void *)arch_ops_decoder(elf));
	derive_provider.close(state);
	if (quiet)
		printf("%" PRIu64 " %" PRIu64 " %ld\n", size,
		       clock_read_ns(CLOCK_PROCESS_CPUTIME_ID), peak_kib());
	return 0;
}

static void print_coverage(struct unwind_tables *tables)
{
	uint64_t bytes[NR_RULE_ORIGINS];

	unwind_tables_coverage(tables, bytes);
	for (int origin = 0; origin < NR_RULE_ORIGINS; origin++)
		printf("%" PRIu64 "\n", bytes[origin]);
}

static bool has_derived_rules(struct unwind_tables *tables,
			      const struct unwind_table *table)
{
	uint64_t step = (table->end - table->start) / 8 + 1;
	struct address_info found = { .origin = RULE_NONE };

	for (uint64_t at = table->start;
	     at < table->end && found.origin != RULE_DERIVED; at += step)
		unwind_tables_address_info(tables, at, &found);
	return found.origin == RULE_DERIVED;
}

static void print_tables(struct unwind_tables *tables, uint64_t file_size)
{
	for (uint64_t at = 0; at < file_size;) {
		AUTO_FREE struct unwind_table *table = NULL;

		if (unwind_tables_build(tables, at, &table))
			return;
		printf("%" PRIu64 " %" PRIu64 " %d\n", table->start, table->end,
		       has_derived_rules(tables, table));
		unwind_tables_trim(tables);
		at = table->end;
	}
}

int main(int argc, char **argv)
{
	int mode = argc > 2 && argv[1][0] == '-' ? argv[1][1] : 0, status = 0;
	struct unwind_tables *tables;
	struct elf_file *elf;

	if (argc < 2 || elf_file_from_path(argv[argc - 1], &elf) ||
	    unwind_tables_new(elf, NULL, &tables)) {
		fputs("usage: derive_dump [-c | -k | -q MAX_BYTES] ELF_FILE\n",
		      stderr);
		return 2;
	}
	if (mode == 'c')
		print_coverage(tables);
	else if (mode == 'k')
		print_tables(tables, elf_file_info(elf)->size);
	else if (mode == 'q')
		status = dump(elf, true, strtoull(argv[2], NULL, 0));
	else
		status = dump(elf, false, UINT64_MAX);
	unwind_tables_free(tables);
	elf_file_free(elf);
	return status;
}
