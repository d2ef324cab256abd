// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The list of instruction sets, and those of them that have no one layout for a
 * frame record, so that none is followed.
 */
#include "ehprof/unwind/isa.h"

const struct ehprof_isa_info ehprof_isa_arm = {
	.word_size = 4,
	.sp = 13,
	.fp = 7, /* Thumb's. ARM state's r11 takes the slow path. */
	.link = 14,
	.pc = 15,
	.mode_bit = 1,
};

const struct ehprof_isa_info ehprof_isa_mips = {
	.word_size = 4,
	.sp = 29,
	.fp = 30, /* MIPS16e's, which is 17, takes the slow path. */
	.link = 31,
	.pc = 32,
	.mode_bit = 1,
};

const struct ehprof_isa_info ehprof_isa_riscv64 = {
	.word_size = 8,
	.sp = 2,
	.fp = 8,
	.link = 1,
	.pc = 32,
};

static const struct ehprof_isa_info *const isas[EHPROF_NR_ISAS] = {
	[EHPROF_ISA_X86_64] = &ehprof_isa_x86_64,
	[EHPROF_ISA_X86_32] = &ehprof_isa_x86_32,
	[EHPROF_ISA_ARM64] = &ehprof_isa_arm64,
	[EHPROF_ISA_ARM] = &ehprof_isa_arm,
	[EHPROF_ISA_MIPS] = &ehprof_isa_mips,
	[EHPROF_ISA_RISCV64] = &ehprof_isa_riscv64,
};

const struct ehprof_isa_info *ehprof_isa_info(unsigned int isa)
{
	return isa < EHPROF_NR_ISAS ? isas[isa] : NULL;
}
