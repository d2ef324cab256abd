/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every source of an object's unwind data, as .eh_frame, a range at a time. */
#ifndef EHPROF_CFI_UNWIND_TABLES_H
#define EHPROF_CFI_UNWIND_TABLES_H

#include "elf/elf_file.h"

/* The most that one chunk's index and bytes take together. */
#define TABLE_MAX_BYTES (1u << 20)

/* One allocation, released by free(). */
struct unwind_table {
	uint64_t start, end; /* file offsets, less than 2 GiB apart */
	const struct ehprof_index_entry *index;
	const uint8_t *bytes;
	uint32_t nr_entries; /* 0 if nothing covers the range */
	uint32_t size;
};

enum rule_origin {
	RULE_NONE,
	RULE_EH_FRAME,
	RULE_DEBUG_FRAME,
	RULE_EXIDX,
	RULE_GO,
	RULE_STUB, /* the PLT, entry points and signal trampolines */
	RULE_DERIVED,
	NR_RULE_ORIGINS
};

struct unwind_tables_options {
	bool no_derive;
};

struct unwind_tables;

/* Borrows @obj, which must be attached during this and each call below. */
struct error *unwind_tables_new(struct elf_file *obj,
				const struct unwind_tables_options *opts,
				struct unwind_tables **out);
void unwind_tables_free(struct unwind_tables *tables);
/* Frees whatever can be computed again; called when the object falls idle. */
void unwind_tables_trim(struct unwind_tables *tables);

/*
 * The chunk that holds @file_offset, whatever the offset. An object's chunks
 * never overlap, and an offset always gives the same rules.
 */
struct error *unwind_tables_build(struct unwind_tables *tables,
				  uint64_t file_offset,
				  struct unwind_table **out);

/*
 * Totals the object's code by the origin of its rules. RULE_NONE leaves out the
 * padding between functions, but not data that lies among them. It derives all
 * that can be derived, which takes up to a second a megabyte.
 */
void unwind_tables_coverage(struct unwind_tables *tables,
			    uint64_t bytes[NR_RULE_ORIGINS]);

/* What is known of the code at one offset. */
struct address_info {
	enum rule_origin origin;
	bool has_function;
	uint64_t function_offset; /* where the function starts in the file */
	/* Read as a caller's frame, the offset is surely not a call's last byte. */
	bool not_a_call;
	bool signal_frame; /* reached by a return that no call made */
};

void unwind_tables_address_info(struct unwind_tables *tables,
				uint64_t file_offset,
				struct address_info *facts);

#endif
