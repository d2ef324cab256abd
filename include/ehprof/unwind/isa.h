/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the unwinder knows about each instruction set. */
#ifndef EHPROF_UNWIND_ISA_H
#define EHPROF_UNWIND_ISA_H

#include "ehprof/regs.h"

#define EHPROF_NO_COLUMN 0xff
/* arm64 numbers its pc after all 32 registers. */
#define EHPROF_NR_COLUMNS (EHPROF_NR_REGS + 1)

#define EHPROF_CALL_BYTES 8

struct ehprof_isa_info {
	u8 word_size; /* in bytes */
	/* DWARF columns. Those above @pc are vector registers. */
	u8 sp, fp, link, pc;
	/* Whether the EHPROF_CALL_BYTES in @code can end in a call. */
	bool (*ends_in_call)(u64 code);
};

/* NULL for an unknown @isa, which the caller must treat as an error. */
const struct ehprof_isa_info *ehprof_isa_info(unsigned int isa);

#endif
