/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Call frame information: its records, and the row that they give for a pc. */
#ifndef EHPROF_UNWIND_CFI_H
#define EHPROF_UNWIND_CFI_H

#include "ehprof/unwind/cursor.h"
#include "ehprof/unwind/dwarf_constants.h"
#include "ehprof/unwind/isa.h"
#include "ehprof/unwind/unwinder.h"

/* The reader's own letter in a CIE's augmentation; see @call_sites_only. */
#define EHPROF_AUGMENT_CALL_SITES 'C'

struct ehprof_cie {
	struct ehprof_cursor program;
	u64 code_align, data_align;
	u8 ra_column;
	/* These three are set only by the reader, for a CIE in a file. */
	u8 word;
	u8 encoding; /* of its FDEs' addresses */
	bool has_data; /* its FDEs have augmentation data */
	bool signal_frame;
	bool call_sites_only; /* its rules do not hold for an innermost frame */
};

static __always_inline void cursor_init_table(struct ehprof_cursor *cur,
					      const struct ehprof_table *table)
{
	cursor_init(cur, table->bytes, table->size);
	cursor_set_swapped(cur, table->swapped);
}

/* Where the caller's value of a register is. */
enum ehprof_how {
	EHPROF_SAME,
	EHPROF_UNDEFINED,
	EHPROF_AT_OFFSET, /* from the CFA */
	EHPROF_IS_OFFSET,
	EHPROF_IN_REGISTER,
	EHPROF_AT_EXPRESSION, /* the value is its offset in the table's bytes */
	EHPROF_IS_EXPRESSION
};

struct ehprof_row {
	s32 value[EHPROF_NR_COLUMNS];
	u8 how[EHPROF_NR_COLUMNS];
	u8 cfa_reg;
	bool cfa_is_expression;
	s32 cfa_offset;
	u32 cfa_expression;
	u32 touched; /* has at least the registers that are not EHPROF_SAME */
};

/* Compilers nest DW_CFA_remember_state once, and people a few times. */
#define EHPROF_MAX_REMEMBERED 8

struct ehprof_cfi {
	/* The result. */
	struct ehprof_row row;
	struct ehprof_table table;
	u8 ra_column;
	bool signal_frame, call_sites_only;

	/* The interpreter's own. */
	struct ehprof_cie cie;
	struct ehprof_cursor program; /* the FDE's */
	struct ehprof_row initial;
	struct ehprof_row remembered[EHPROF_MAX_REMEMBERED];
};

/*
 * Finds the FDE for @frame in @cfi->table and parses it and its CIE. @distance
 * is how far @frame lies from where the FDE's program starts.
 */
enum ehprof_stop_reason ehprof_fde_find(struct ehprof_cfi *cfi, u64 frame,
					u32 *distance);

/* Fills in the result for @frame from @cfi->table. It spends @budget. */
enum ehprof_stop_reason ehprof_cfi_interpret(struct ehprof_cfi *cfi,
					     const struct ehprof_isa_info *isa,
					     u64 frame, s32 *budget);

#endif
