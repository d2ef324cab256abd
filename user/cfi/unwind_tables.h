/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A binary's unwind rules from every provider, as .eh_frame, a range at a time. */
#ifndef EHPROF_CFI_UNWIND_TABLES_H
#define EHPROF_CFI_UNWIND_TABLES_H

#include "cfi/cfi_table.h"
#include "elf/elf_file.h"

struct unwind_tables_options {
	bool no_derive;
};

struct unwind_tables;

/* Borrows @elf, which must be attached during this and each call below. */
struct error *unwind_tables_new(struct elf_file *elf,
				const struct unwind_tables_options *opts,
				struct unwind_tables **out);
void unwind_tables_free(struct unwind_tables *tables);
/* Frees whatever can be computed again; called when the binary falls idle. */
void unwind_tables_trim(struct unwind_tables *tables);

/*
 * The table that holds @file_offset, whatever the offset. A binary's tables
 * never overlap, and an offset always gives the same rules.
 */
struct error *unwind_tables_build(struct unwind_tables *tables,
				  uint64_t file_offset,
				  struct unwind_table **out);

/*
 * Totals the binary's code by the origin of its rules. RULE_NONE leaves out the
 * padding between functions, but not data that lies among them. It derives all
 * that can be derived, which takes up to a second a megabyte.
 */
void unwind_tables_coverage(struct unwind_tables *tables,
			    uint64_t bytes[NR_RULE_ORIGINS]);

/* For those who ask a provider themselves. */
struct cfi_context *unwind_tables_context(struct unwind_tables *tables);

/* The first FDE of .eh_frame or .debug_frame that ends above @address. */
bool unwind_tables_next_fde(struct unwind_tables *tables, uint64_t address,
			    uint64_t *start, uint64_t *end);

/* What is known of the code at one offset. */
struct address_info {
	uint64_t function_offset; /* where the function starts in the file */
	enum rule_origin origin;
	bool has_function;
	/* No call ends at this byte, so a caller's frame there must be wrong. */
	bool not_a_call;
	bool signal_frame; /* reached by a return that no call made */
};

void unwind_tables_address_info(struct unwind_tables *tables,
				uint64_t file_offset,
				struct address_info *found);

#endif
