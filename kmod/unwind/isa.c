// SPDX-License-Identifier: GPL-2.0-or-later
/* What differs among instruction sets: register numbers and calls. */
#include "ehprof/unwind/cfi.h"

/* The length of "call r/m" from its opcode on. */
static unsigned int x86_indirect_length(u8 modrm, u8 sib)
{
	static const u8 displacement[] = { 0, 1, 4 };
	unsigned int mod = modrm >> 6, rm = modrm & 7;

	if (mod == 3)
		return 2;
	if (rm == 4)
		return 3 + (!mod && (sib & 7) == 5 ? 4 : displacement[mod]);
	return 2 + (!mod && rm == 5 ? 4 : displacement[mod]);
}

static bool x86_ends_in_call(u64 code)
{
	unsigned int length;

	if ((u8)(code >> 24) == 0xe8)
		return true;
	for (length = 7; length >= 2; length--) {
		code >>= 8;
		if ((code & 0x38ff) == 0x10ff &&
		    x86_indirect_length((u8)(code >> 8), (u8)(code >> 16)) ==
			    length)
			return true;
	}
	return false;
}

static bool arm_ends_in_call(u64 code)
{
	u32 before = (u32)code, last = (u32)(code >> 32);

	return (last & 0x0f000000) == 0x0b000000 || /* bl */
	       (last & 0xfe000000) == 0xfa000000 || /* blx label */
	       (last & 0x0ffffff0) == 0x012fff30 || /* blx register */
	       (before & 0x0fffffff) == 0x01a0e00f || /* mov lr, pc */
	       (last & 0xc000f800) == 0xc000f000 || /* Thumb bl, blx label */
	       (last & 0xff870000) == 0x47800000; /* Thumb blx register */
}

static bool arm64_ends_in_call(u64 code)
{
	u32 last = (u32)(code >> 32);

	return (last & 0xfc000000) == 0x94000000 || /* bl */
	       (last & 0xfefff000) == 0xd63f0000; /* blr, blraa */
}

const struct ehprof_isa_info *ehprof_isa_info(unsigned int isa)
{
	static const struct ehprof_isa_info abis[EHPROF_NR_ISAS] = {
		[EHPROF_ISA_X86_64] = { 8, 7, 6, EHPROF_NO_COLUMN, 16,
					x86_ends_in_call },
		[EHPROF_ISA_X86_32] = { 4, 4, 5, EHPROF_NO_COLUMN, 8,
					x86_ends_in_call },
		[EHPROF_ISA_ARM64] = { 8, 31, 29, 30, 32, arm64_ends_in_call },
		/* Thumb's frame pointer. ARM state's r11 takes the slow path. */
		[EHPROF_ISA_ARM] = { 4, 13, 7, 14, 15, arm_ends_in_call },
	};

	return isa && isa < EHPROF_NR_ISAS ? &abis[isa] : NULL;
}
