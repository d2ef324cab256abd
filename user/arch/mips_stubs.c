// SPDX-License-Identifier: GPL-2.0-or-later
/* The bytes of calls, padding, PLTs and trampolines in MIPS32 and MIPS16e. */
#include "arch/arch_ops.h"

/* How far above sp a signal's pc lies, with the other registers after it. */
#define SIGFRAME_REGS 32
#define RT_SIGFRAME_REGS 184

#define EF_MIPS_HAS_MIPS16 0x04000000

static bool mips32_is_call(uint32_t word)
{
	return word >> 26 == 0x03 || word >> 26 == 0x1d || /* jal, jalx */
	       (word & 0xfc1f003f) == 0x00000009 || /* jalr */
	       (word & 0xfc1c0000) == 0x04100000; /* bal, bltzal and the like */
}

/* A return address lies past the delay slot, and here it has lost its mode. */
static bool ends_in_call(const uint8_t *code, bool big_endian)
{
	return mips32_is_call(load_number(code, 4, big_endian)) ||
	       load_number(code + 2, 2, big_endian) >> 11 ==
		       0x03 || /* jal, jalx */
	       (load_number(code + 4, 2, big_endian) & 0xf8ff) ==
		       0xe840 || /* jalr */
	       (load_number(code + 6, 2, big_endian) & 0xf8ff) ==
		       0xe8c0; /* jalrc */
}

static size_t padding_length(const uint8_t *code, size_t size)
{
	return pattern_matches(code, size, "00000000") ? 4 : 0;
}

/* lui t7,%hi(slot); lw t9,%lo(slot)(t7); then jr t9 and addiu, in any order */
static uint64_t plt_slot(struct elf_file *elf, uint64_t stub, uint64_t address)
{
	bool big_endian = elf_file_info(elf)->is_big_endian;
	uint32_t lui, load;
	uint8_t code[8];

	if (address >= stub + 16 ||
	    !elf_file_read_address(elf, stub, code, sizeof(code)))
		return 0;
	lui = load_number(code, 4, big_endian);
	load = load_number(code + 4, 4, big_endian);
	if (lui >> 16 != 0x3c0f || load >> 16 != 0x8df9)
		return 0;
	return (lui << 16) + (uint32_t)(int16_t)load;
}

static const struct entry_shape entry_shapes[] = {
	/* glibc's ld.so, up to its jump into the program. */
	{ "03e0c82.04110001", "0220c82.0320000800000000", .step = 4 },
	/* A program, up to the loop after the call that never returns. */
	{ "03e0002.04110001", "1000ffff", .step = 4 },
	/* musl's programs and its dynamic linker. */
	{ "03def02.0411000.", "0320f809........", .step = 4 },
	{ "0411000.0000f02.", "0320f809........", .step = 4 },
	{ NULL },
};

static const uint8_t signal_columns[] = { 32, 0,  1,  2,  3,  4,  5,  6,  7,
					  8,  9,  10, 11, 12, 13, 14, 15, 16,
					  17, 18, 19, 20, 21, 22, 23, 24, 25,
					  26, 27, 28, 29, 30, 31 };

/* clang-format off */
static const struct trampoline trampolines[] = {
	{ SIGRETURN("240210170000000c", SIGFRAME_REGS), .rarest = 3 },
	{ SIGRETURN("240210610000000c", RT_SIGFRAME_REGS), .rarest = 3 },
	/* glibc: what a function given to makecontext returns to. */
	{ "000000000220e02.120000070000202.0200202.", .rarest = 6,
	  { { STUB_FIBER, .start = 3, .end = 4 },
	    { STUB_OUTERMOST, .start = 4, .end = 56 } } },
	/* clone: glibc's and uClibc's, then musl's. */
	{ "240210180000000c14e0000.000000001040000.0000000003e0000827bd0020",
	  .rarest = 3, { { STUB_CLONE, .start = 8, .end = 24, .frame_bytes = 32 } } },
	{ "afbc001c8fb900000320f8098fa40004", .rarest = 10,
	  { { STUB_OUTERMOST, .start = 0, .end = 32 } } },
	{ "240210180000000c10e000040000000027bd001003e00008", .rarest = 3,
	  { { STUB_CLONE, .start = 8, .end = 16, .frame_bytes = 16 },
	    { STUB_CLONE, .start = 28, .end = 36, .frame_bytes = 16 },
	    { STUB_OUTERMOST, .start = 48, .end = 76 } } },
	/* musl's system calls of five to seven arguments, in inline assembly. */
	{ "27bdffe0afa80010........0000000c", .rarest = 5,
	  { { STUB_UNDESCRIBED, .start = 4, .end = 20, .frame_bytes = 32 } } },
	{ "27bdffe0afa80010afa90014........0000000c", .rarest = 5,
	  { { STUB_UNDESCRIBED, .start = 4, .end = 24, .frame_bytes = 32 } } },
	{ "27bdffe0afa80010afa90014afaa0018........0000000c", .rarest = 5,
	  { { STUB_UNDESCRIBED, .start = 4, .end = 28, .frame_bytes = 32 } } },
	/* A stub for lazy binding, and the end of a PLT's header. */
	{ "8f99801003e0782.0320f809", .rarest = 6,
	  { { STUB_FRAME, .start = 0, .end = 8, .frame_bytes = 0 },
	    { STUB_RETURN_IN_REG, .start = 8, .end = 16, .ra_reg = 15 } } },
	{ "03e0782.0018c0820320f809", .rarest = 2,
	  { { STUB_FRAME, .start = -16, .end = 8, .frame_bytes = 0 },
	    { STUB_RETURN_IN_REG, .start = 8, .end = 16, .ra_reg = 15 } } },
	{ NULL },
};
/* clang-format on */

extern const struct insn_decoder mips32_decoder, mips_mixed_decoder;

const struct arch_ops mips_ops = {
	.has_word_patterns = true,
	.reloc_abs32 = R_MIPS_32,
	.padding_length = padding_length,
	.ends_in_call = ends_in_call,
	.plt_align = 4,
	.plt_slot = plt_slot,
	.entry_shapes = entry_shapes,
	.trampolines = trampolines,
	.signal_columns = signal_columns,
	.nr_signal_columns = ARRAY_SIZE(signal_columns),
	.signal_slot_bytes = 8,
	.syscall_result = 2,
	.decoder = DECODES_MIPS ? &mips_mixed_decoder : NULL,
	.plain_decoder = DECODES_MIPS ? &mips32_decoder : NULL,
	.mixed_flags = EF_MIPS_HAS_MIPS16,
};
