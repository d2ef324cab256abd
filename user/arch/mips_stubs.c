// SPDX-License-Identifier: GPL-2.0-or-later
/* The bytes of calls, padding, PLTs and trampolines in MIPS32 and MIPS16e. */
#include "arch/arch_ops.h"

static bool mips32_is_call(uint32_t word)
{
	return word >> 26 == 0x03 || word >> 26 == 0x1d || /* jal, jalx */
	       (word & 0xfc1f003f) == 0x00000009 || /* jalr */
	       (word & 0xfc1c0000) == 0x04100000; /* bal, bltzal and the like */
}

/* A return address lies past the delay slot, and here it has lost its mode. */
static bool ends_in_call(const uint8_t *code, bool big_endian)
{
	return mips32_is_call(load_word(code, big_endian)) ||
	       load_half(code + 2, big_endian) >> 11 == 0x03 || /* jal, jalx */
	       (load_half(code + 4, big_endian) & 0xf8ff) ==
		       0xe840 || /* jalr */
	       (load_half(code + 6, big_endian) & 0xf8ff) == 0xe8c0; /* jalrc */
}

static size_t padding_length(const uint8_t *code, size_t size)
{
	return pattern_matches(code, size, "00000000") ? 4 : 0;
}

static uint64_t plt_slot(struct elf_file *elf, uint64_t stub, uint64_t address)
{
	return 0;
}

const struct arch_ops mips_ops = {
	.reloc_abs32 = R_MIPS_32,
	.padding_length = padding_length,
	.ends_in_call = ends_in_call,
	.plt_align = 4,
	.plt_slot = plt_slot,
};
