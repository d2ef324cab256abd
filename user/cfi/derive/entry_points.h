/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the dynamic linker's tables, and any symbols, tell about the code. */
#ifndef EHPROF_CFI_DERIVE_ENTRY_POINTS_H
#define EHPROF_CFI_DERIVE_ENTRY_POINTS_H

#include "cfi/derive/mips_got.h"
#include "elf/code_reader.h"

enum entry_kind {
	ENTRY_FUNCTION,
	ENTRY_POINTER, /* to a function, or to a label */
	ENTRY_NO_RETURN, /* the GOT slot of a function such as abort() */
	NR_ENTRY_KINDS
};

struct entry_points;

/* Borrows both. Each kind is read when it is first asked for. */
struct entry_points *entry_points_new(struct elf_file *elf,
				      const struct code_reader *code);
void entry_points_free(struct entry_points *points);

/* Where the relocations end, which linkers put just before the code; or 0. */
uint32_t entry_points_code_start(const struct entry_points *points);
/* Where the constants after the code begin, or else UINT32_MAX. */
uint32_t entry_points_code_end(const struct entry_points *points);
/* DT_PLTGOT, or 0. */
uint32_t entry_points_got(const struct entry_points *points);
const struct mips_got *entry_points_mips_got(const struct entry_points *points);
/*
 * What a @slot of that holds. If only its name says what a call through it does,
 * this gives @slot itself.
 */
uint32_t entry_points_got_value(struct entry_points *points, uint32_t slot);
/* The first of its kind at or above @address. */
bool entry_points_next(struct entry_points *points, enum entry_kind kind,
		       uint32_t address, uint32_t *found);

#endif
