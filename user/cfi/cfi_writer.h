/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How a source of unwind data other than .eh_frame hands over its rules. All
 * addresses are the ELF file's virtual addresses, without ARM's Thumb bit.
 */
#ifndef EHPROF_CFI_CFI_WRITER_H
#define EHPROF_CFI_CFI_WRITER_H

#include "cfi/unwind_tables.h"

/* The return address's column: 16, 8, 30 (x30) or 14 (lr). */
unsigned int rows_ra_column(enum ehprof_isa isa);

enum row_kind {
	ROW_UNKNOWN, /* no rule; a later source may have one */
	ROW_FRAME,
	ROW_OUTERMOST,
};

/*
 * Holds from @address up to the next row's. Registers go by DWARF number, and
 * one in neither mask keeps its value, as a leaf's link register does. The
 * caller's stack pointer is the CFA, unless it is in @saved.
 */
struct row {
	uint64_t address;
	enum row_kind kind;
	uint8_t cfa_reg;
	/* If set, the return address is in register @ra_reg. */
	bool ra_in_reg;
	uint8_t ra_reg;
	int32_t cfa_offset;
	uint32_t saved; /* register N is stored at the CFA plus @offset[N] */
	uint32_t lost; /* the caller's value is nowhere */
	int32_t offset[EHPROF_NR_REGS];
};

/* The next frame was interrupted, or lies on another stack, with an exact pc. */
#define ROWS_SIGNAL_FRAME 0x1
/* True only where a call returns, so never used for an innermost frame. */
#define ROWS_CALL_SITES_ONLY 0x2

/*
 * Collects rules. It drops the parts that lie outside the range being built or
 * that an earlier call or source has covered, so whole functions can be given.
 */
struct rows;

/* @row is sorted by address, and its last holds up to @end. */
void rows_add(struct rows *rows, const struct row *row, size_t count,
	      uint64_t end, unsigned int flags);

/*
 * Takes DW_CFA_* instructions for the code from @start up to @end. Both
 * alignment factors are 1 (so use the _sf forms), and no rule is set at first.
 * A rule for the stack pointer's column overrides the CFA as its value, and a
 * frame whose CFA is not relative to the stack pointer may switch stacks. A
 * rule for the pc's own column (32 on arm64, 15 on ARM) is the return address,
 * which lets a signal frame restore the link register as well.
 */
void rows_add_program(struct rows *rows, uint64_t start, uint64_t end,
		      const uint8_t *program, size_t size, unsigned int flags);

/*
 * The first FDE of .eh_frame or .debug_frame that ends above @address, and the
 * first .ARM.exidx entry that starts at or above it. Sources may call these.
 */
bool unwind_tables_next_fde(struct unwind_tables *tables, uint64_t address,
			    uint64_t *start, uint64_t *end);
bool tables_next_exidx(struct unwind_tables *tables, uint64_t address,
		       uint64_t *start);

/*
 * Sources are listed in unwind_tables.c, best first: signal trampolines and thread
 * starts, .eh_frame, Go, .debug_frame, the PLT and entry points, derived rules,
 * .ARM.exidx. The object is attached during every call but trim and close.
 */
struct cfi_provider {
	enum rule_origin origin;
	/* Called when first needed. NULL if it has nothing for this object. */
	void *(*open)(struct elf_file *obj, struct unwind_tables *tables);
	void (*close)(void *state);
	/* Optional: frees whatever can be computed again. */
	void (*trim)(void *state);
	/*
	 * Adds rules for executable bytes that no better source covers and that
	 * are not just padding. The range is at most 256 KiB, and may start or
	 * end inside a function. The rules must not depend on earlier calls.
	 */
	void (*cover)(void *state, uint64_t start, uint64_t end,
		      struct rows *rows);
	/* Optional: where the function around @address starts. */
	bool (*function_at)(void *state, uint64_t address, uint64_t *start);
};

#endif
