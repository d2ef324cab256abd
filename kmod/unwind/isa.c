// SPDX-License-Identifier: GPL-2.0-or-later
/* The list of instruction sets. */
#include "ehprof/unwind/isa.h"

static bool may_be_call(u64 code)
{
	return true;
}

const struct ehprof_isa_info ehprof_isa_mips = {
	.elf_machine = 8, /* EM_MIPS */
	.word_size = 4,
	.sp = 29,
	.fp = 30, /* MIPS16e's, which is 17, takes the slow path. */
	.link = 31,
	.pc = 32,
	.mode_bit = 1,
	.ends_in_call = may_be_call,
};

const struct ehprof_isa_info ehprof_isa_riscv64 = {
	.elf_machine = 243, /* EM_RISCV */
	.word_size = 8,
	.sp = 2,
	.fp = 8,
	.link = 1,
	.pc = 32,
	.ends_in_call = may_be_call,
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
