// SPDX-License-Identifier: GPL-2.0-or-later
/* The bytes of calls, padding, PLTs and trampolines in RISC-V. */
#include "arch/arch_ops.h"

/* How far above sp a signal's pc lies, with x1 to x31 after it. */
#define RT_SIGFRAME_REGS 304

static bool ends_in_call(const uint8_t *code, bool big_endian)
{
	uint32_t word = load_u32(code + 4), half = word >> 16;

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

/* auipc t3,%hi(slot); ld t3,%lo(slot)(t3); jalr t1,t3; nop */
static uint64_t plt_slot(struct elf_file *elf, uint64_t stub, uint64_t address)
{
	uint32_t auipc, load;
	uint8_t code[8];

	if (address >= stub + 16 ||
	    !elf_file_read_address(elf, stub, code, sizeof(code)))
		return 0;
	auipc = load_u32(code);
	load = load_u32(code + 4);
	if ((auipc & 0xfff) != 0xe17 || (load & 0xfffff) != 0xe3e03)
		return 0;
	return stub + (uint64_t)(int32_t)(auipc & ~0xfffu) +
	       (uint64_t)((int32_t)load >> 20);
}

static const struct plt_insn plt_insns[] = {
	{ "........", PLT_KEEPS },
	{ NULL },
};

static const struct entry_shape entry_shapes[] = {
	/* glibc's ld.so, up to its jump into the program. */
	{ "0a85ef.0....", "0284", .step = 2 },
	{ NULL },
};

static const uint8_t signal_columns[] = { 32, 1,  2,  3,  4,  5,  6,  7,
					  8,  9,  10, 11, 12, 13, 14, 15,
					  16, 17, 18, 19, 20, 21, 22, 23,
					  24, 25, 26, 27, 28, 29, 30, 31 };

/* clang-format off */
/* Millicode of @size bytes, whose first instruction takes @bytes of stack. */
#define SAVE(size, bytes) \
	{ STUB_MILLICODE, .start = 0, .end = 2 }, \
	{ STUB_MILLICODE, .start = 2, .end = (size), .frame_bytes = (bytes) }

static const struct trampoline trampolines[] = {
	{ SIGRETURN("9308b00873000000", RT_SIGFRAME_REGS), .rarest = 4 },
	/* glibc: what calls a function given to makecontext. */
	{ "82944a8563040900", .rarest = 1,
	  { { STUB_OUTERMOST, .start = 0, .end = 16 } }, .starts_fde = true },
	/* glibc's lazy binding, whose CFI is empty. */
	{ "757186e42ae42ee832ec36f0", .rarest = 0,
	  { { STUB_LINK_FRAME, .start = 2, .end = 4, .frame_bytes = 144 },
	    { STUB_FRAME, .start = 4, .end = 92, .frame_bytes = 144,
	      .above_ra = 64 } } },
	/* clone: glibc's, with clone3, then musl's. */
	{ "730000006345050011c.8280", .rarest = 0,
	  { { STUB_CLONE, .start = 4, .end = 10 } } },
	{ "9308c00d7300000011c18280826522658295", .rarest = 4,
	  { { STUB_CLONE, .start = 8, .end = 10 },
	    { STUB_OUTERMOST, .start = 12, .end = 26 } } },
	/* libgcc's __riscv_save_N, whose entries share code that no CFI fits. */
	{ "597101436ee419a0", .rarest = 0, { SAVE(8, 112) } },
	{ "5971..43........19a05971..43", .rarest = 0, { SAVE(10, 112) } },
	{ "59711543cae8a6eca2f086f412031a918282", .rarest = 0,
	  { SAVE(16, 112),
	    { STUB_MILLICODE_END, .start = 16, .end = 18, .frame_bytes = 112 } } },
	{ "411122e006e48282", .rarest = 6, { SAVE(8, 16) } },
	{ NULL },
};
/* clang-format on */

extern const struct insn_decoder riscv64_decoder;

const struct arch_ops riscv64_ops = {
	.reloc_abs32 = R_RISCV_32,
	.reloc_abs64 = R_RISCV_64,
	.padding_length = padding_length,
	.ends_in_call = ends_in_call,
	.plt_insns = plt_insns,
	.plt_align = 4,
	.plt_slot = plt_slot,
	.entry_shapes = entry_shapes,
	.trampolines = trampolines,
	.signal_columns = signal_columns,
	.nr_signal_columns = ARRAY_SIZE(signal_columns),
	.syscall_result = 10,
	.decoder = DECODES_OTHERS ? &riscv64_decoder : NULL,
};
