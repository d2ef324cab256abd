// SPDX-License-Identifier: GPL-2.0-or-later
/* The list of instruction sets. */
#include "ehprof/unwind/isa.h"

static const struct ehprof_isa_info *const isas[EHPROF_NR_ISAS] = {
	[EHPROF_ISA_X86_64] = &ehprof_isa_x86_64,
	[EHPROF_ISA_X86_32] = &ehprof_isa_x86_32,
	[EHPROF_ISA_ARM64] = &ehprof_isa_arm64,
	[EHPROF_ISA_ARM] = &ehprof_isa_arm,
};

const struct ehprof_isa_info *ehprof_isa_info(unsigned int isa)
{
	return isa < EHPROF_NR_ISAS ? isas[isa] : NULL;
}
