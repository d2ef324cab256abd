/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Instruction sets, registers and the reasons why an unwind stops. Records
 * carry all of these, so their values and layout are part of the device's ABI.
 */
#ifndef EHPROF_REGS_H
#define EHPROF_REGS_H

#include "ehprof/unwind/platform.h"

enum ehprof_isa {
	EHPROF_ISA_NONE,
	EHPROF_ISA_X86_64,
	EHPROF_ISA_X86_32,
	EHPROF_ISA_ARM64,
	EHPROF_ISA_ARM,
	EHPROF_ISA_MIPS, /* o32, in either byte order */
	EHPROF_ISA_RISCV64,
	EHPROF_NR_ISAS
};

/* Why an unwind stopped. */
enum ehprof_stop_reason {
	EHPROF_STOP_NONE, /* it did not: a step or a callback succeeded */
	EHPROF_STOP_OUTERMOST,
	EHPROF_STOP_NO_USER_STACK, /* a kernel thread, an exec or an exit */
	/* After these three, the reader goes on from a stack copy. */
	EHPROF_STOP_NOT_LOADED, /* the unwind table is not uploaded yet */
	EHPROF_STOP_LOCK_BUSY, /* the mappings could not be read */
	EHPROF_STOP_BUDGET, /* the steps allowed for one sample are spent */
	/* After these, the stack is truncated. */
	EHPROF_STOP_NO_INFO,
	EHPROF_STOP_BAD_INFO,
	EHPROF_STOP_NO_MAPPING,
	EHPROF_STOP_UNREADABLE, /* an absent page, or not ordinary memory */
	EHPROF_STOP_NO_REGISTER,
	EHPROF_STOP_NO_PROGRESS,
	EHPROF_STOP_TOO_DEEP,
	EHPROF_STOP_DSO_LIMIT,
	EHPROF_STOP_COPY_SHORT, /* the stack copy ran out */
	EHPROF_STOP_NO_FILE, /* the reader could not read the DSO */
	EHPROF_STOP_NOT_A_CALL, /* a return address that follows no call */
	EHPROF_STOP_NO_FRAME_POINTER, /* in JIT code */
	/* These two reached the outermost frame. The reader marks the place. */
	EHPROF_STOP_POSSIBLE_GAP, /* a step may have skipped callers */
	EHPROF_STOP_NO_INTERP_FRAMES, /* an interpreter's frames are missing */
	EHPROF_STOP_NO_ROOM, /* the reader had no memory for the stack */
	EHPROF_STOP_SELF_TEST, /* such stacks were wrong in the self-test */
	EHPROF_STOP_THREAD_RAN, /* the reader never found it at rest */
	EHPROF_NR_STOP_REASONS
};

/*
 * The frame word of JIT code is its address, with these flags. Each says that
 * the step to the caller holds only if the reader knows more about that code.
 */
/* Callers were skipped, unless the code sets the frame pointer. */
#define EHPROF_FRAME_MAY_SKIP (1ULL << 62)
/* The caller is wrong, unless the code is an interpreter's trampoline. */
#define EHPROF_FRAME_GUESSED (1ULL << 61)
#define EHPROF_FRAME_ADDRESS(frame) ((frame) & (EHPROF_FRAME_GUESSED - 1))

#define EHPROF_NR_REGS 32

/* @pc is a return address, so the rule to use is that of @pc - 1. */
#define EHPROF_REGS_CALLER 0x1
/* The code is Thumb or MIPS16e. Bit 0 of @pc is clear all the same. */
#define EHPROF_REGS_ISA_MODE 0x2

/* One frame's registers. A stack copy carries them verbatim. */
struct ehprof_regs {
	u64 pc;
	u64 reg[EHPROF_NR_REGS]; /* by DWARF number */
	u64 pointer_mask; /* arm64: the bits that hold a signature */
	u32 valid; /* a bit for each of @reg */
	u16 isa;
	u16 flags;
};

#endif
