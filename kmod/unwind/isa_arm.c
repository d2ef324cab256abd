// SPDX-License-Identifier: GPL-2.0-or-later
/* 32-bit ARM. It has no one layout for a frame record, so none is followed. */
#include "ehprof/unwind/isa.h"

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

const struct ehprof_isa_info ehprof_isa_arm = {
	.elf_machine = 40, /* EM_ARM */
	.word_size = 4,
	.sp = 13,
	.fp = 7, /* Thumb's. ARM state's r11 takes the slow path. */
	.link = 14,
	.pc = 15,
	.mode_bit = 1,
	.ends_in_call = arm_ends_in_call,
};
