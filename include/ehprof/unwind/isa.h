/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the unwinder knows about each instruction set. */
#ifndef EHPROF_UNWIND_ISA_H
#define EHPROF_UNWIND_ISA_H

#include "ehprof/regs.h"

#define EHPROF_NO_COLUMN 0xff
/* On arm64, MIPS and RISC-V, the pc comes after all 32 registers. */
#define EHPROF_NR_COLUMNS (EHPROF_NR_REGS + 1)

#define EHPROF_CALL_BYTES 8

struct ehprof_frame_pointer_ops;

/*
 * To add an instruction set:
 *
 * 1. Give it a number in enum ehprof_isa, and ELF's in user/elf/elf_machine.c.
 * 2. Fill in this table in kmod/unwind/isa.c, or in a new isa_NAME.c.
 * 3. Declare the table below, and list it in isa.c.
 * 4. Supply what kmod/arch/arch.h asks for, and the reader's struct arch_ops.
 */
struct ehprof_isa_info {
	u8 word_size; /* in bytes */
	/* DWARF columns. Those above @pc are vector registers. */
	u8 sp, fp, link, pc;
	u8 red_zone; /* the bytes below the stack pointer that signals spare */
	u8 mode_bit; /* in a return address, it means EHPROF_REGS_ISA_MODE */
	bool signs_addresses; /* the registers' pointer_mask applies */
	bool record_floats; /* a frame record can lie anywhere in its frame */

	/* With @frame_pointer: whether EHPROF_CALL_BYTES can end in a call. */
	bool (*ends_in_call)(u64 code);
	/* How to leave JIT code. Without these, an unwind stops there. */
	const struct ehprof_frame_pointer_ops *frame_pointer;
};

extern const struct ehprof_isa_info ehprof_isa_x86_64, ehprof_isa_x86_32,
	ehprof_isa_arm64, ehprof_isa_arm, ehprof_isa_mips, ehprof_isa_riscv64;

/* NULL for an unknown @isa, which the caller must treat as an error. */
const struct ehprof_isa_info *ehprof_isa_info(unsigned int isa);

#endif
