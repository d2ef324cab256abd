/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Writes the rules that providers hand over as .eh_frame with one index. All
 * addresses are the ELF file's virtual addresses, without ARM's Thumb bit.
 */
#ifndef EHPROF_CFI_CFI_WRITER_H
#define EHPROF_CFI_CFI_WRITER_H

#include "cfi/fde_index.h"
#include "util/buf.h"
#include "util/map.h"
#include "util/vec.h"

/* The return address's column: the link register's, or else the pc's. */
unsigned int cfi_ra_column(enum ehprof_isa isa);

enum row_kind {
	ROW_UNKNOWN, /* no rule; a later provider may have one */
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

static inline void row_save(struct row *row, unsigned int column,
			    int32_t offset)
{
	row->saved |= 1u << column;
	row->offset[column] = offset;
}

/* The frame that a call leaves, before the callee has changed it. */
static inline struct row row_at_call(const struct ehprof_isa_info *isa,
				     uint64_t address)
{
	struct row row = { .address = address,
			   .kind = ROW_FRAME,
			   .cfa_reg = isa->sp };

	if (isa->link == EHPROF_NO_COLUMN) {
		row.cfa_offset = isa->word_size;
		row_save(&row, isa->pc, -isa->word_size);
	}
	return row;
}

/* The next frame was interrupted, or lies on another stack, with an exact pc. */
#define ROWS_SIGNAL_FRAME 0x1
/* True only where a call returns, so never used for an innermost frame. */
#define ROWS_CALL_SITES_ONLY 0x2
/* RISC-V: the return address is in t0, and the link register is the caller's. */
#define ROWS_MILLICODE 0x4

/* File offsets that one FDE covers. */
struct fde_range {
	uint64_t start, end;
	uint32_t fde; /* where it is in the bytes */
	enum rule_origin origin;
};

/*
 * Collects rules. It drops the parts that lie outside the range being built or
 * that an earlier call or provider has covered, so whole functions can be given.
 */
struct cfi_writer {
	enum ehprof_isa isa;
	bool is_big_endian; /* as the file is, since its records are copied */
	uint64_t start; /* the file offset that the index counts from */

	/* The current provider's gap, and what turns addresses into offsets. */
	enum rule_origin origin;
	uint64_t low, high, to_offset;

	VEC(struct fde_range) ranges; /* in order, and apart */
	struct buf bytes;
	struct map cies; /* by hash, to one more than the offset in @bytes */
	struct buf cie, program; /* being written */
};

void cfi_writer_free(struct cfi_writer *writer);
struct unwind_table *cfi_writer_finish(const struct cfi_writer *writer,
				       uint64_t end);

/* The row at the writer's start. Its expressions, if any, cannot be read. */
bool cfi_writer_interpret(const struct cfi_writer *writer,
			  struct ehprof_cfi *cfi);

/* @row is sorted by address, and its last holds up to @end. */
void cfi_writer_add(struct cfi_writer *writer, const struct row *row,
		    size_t count, uint64_t end, unsigned int flags);

/*
 * Takes DW_CFA_* instructions for the code from @start up to @end. Both
 * alignment factors are 1 (so use the _sf forms), and no rule is set at first.
 * A rule for the stack pointer's column overrides the CFA as its value, and a
 * frame whose CFA is not relative to the stack pointer may switch stacks. A
 * rule for the pc's own column (32 on arm64, 15 on ARM) is the return address,
 * which lets a signal frame restore the link register as well.
 */
void cfi_writer_add_program(struct cfi_writer *writer, uint64_t start,
			    uint64_t end, const uint8_t *program, size_t size,
			    unsigned int flags);

/* Whether a record whose bodies take @size bytes would still fit. */
bool cfi_writer_has_room(const struct cfi_writer *writer, size_t size);
void cfi_writer_add_record(struct cfi_writer *writer,
			   const struct fde_record *record);

#endif
