// SPDX-License-Identifier: GPL-2.0-or-later
/* The bytes of calls, padding, PLTs and trampolines in RISC-V. */
#include "arch/arch_ops.h"

static bool ends_in_call(const uint8_t *code, bool big_endian)
{
	uint32_t word = load_word(code + 4, false), half = word >> 16;

	/* jal or jalr that links ra, or t0 as a call of millicode does */
	return (word & 0xdf7) == 0x0e7 ||
	       ((half & 0xf07f) == 0x9002 && (half & 0xf80)); /* c.jalr */
}

static size_t padding_length(const uint8_t *code, size_t size)
{
	if (pattern_matches(code, size, "13000000"))
		return 4;
	if (pattern_matches(code, size, "0100") ||
	    pattern_matches(code, size, "0000"))
		return 2;
	return 0;
}

static uint64_t plt_slot(struct elf_file *elf, uint64_t stub, uint64_t address)
{
	return 0;
}

const struct arch_ops riscv64_ops = {
	.reloc_abs32 = R_RISCV_32,
	.reloc_abs64 = R_RISCV_64,
	.padding_length = padding_length,
	.ends_in_call = ends_in_call,
	.plt_align = 4,
	.plt_slot = plt_slot,
};
