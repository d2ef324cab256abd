// SPDX-License-Identifier: GPL-2.0-or-later
/* The bytes of padding, PLTs, entry points and trampolines on arm64. */
#include "arch/arch_ops.h"

/* How far above sp a signal's registers lie. */
#define RT_SIGFRAME_REGS 312

static size_t padding_length(const uint8_t *code, size_t size)
{
	bool is_nop = pattern_matches(code, size, "1f2003d5");

	return is_nop || pattern_matches(code, size, "00000000") ? 4 : 0;
}

/* [bti c;] adrp x16, page; ldr x17, [x16, #offset]; add; [autia;] br x17 */
static uint64_t plt_slot(struct elf_file *elf, uint64_t stub, uint64_t address)
{
	uint32_t code[4];
	uint64_t page;

	if (!elf_file_read_address(elf, stub, code, sizeof(code)))
		return 0;
	if (code[0] == 0xd503245f) {
		stub += 4;
		if (!elf_file_read_address(elf, stub, code, sizeof(code)))
			return 0;
	}
	if ((code[0] & 0x9f00001f) != 0x90000010 ||
	    (code[1] & 0xffc003ff) != 0xf9400211 ||
	    address >= stub + (code[3] == 0xd61f0220 ? 16 : 20))
		return 0;
	page = ((code[0] >> 3) & 0x1ffffc) | ((code[0] >> 29) & 3);
	page = (page ^ 0x100000) - 0x100000;
	return (stub & ~0xfffULL) + (page << 12) +
	       ((code[1] >> 10) & 0xfff) * 8ULL;
}

static const struct plt_insn plt_insns[] = {
	{ "....1fd6", PLT_JUMPS }, /* br */
	{ "....bfa9", PLT_PUSHES }, /* stp x16, x30, [sp, #-16]! */
	{ "........", PLT_KEEPS },
	{ NULL },
};

static const struct entry_shape entry_shapes[] = {
	{ "e0030091", "....1fd6", .step = 4 }, /* glibc's ld.so */
	{ "1d0080d21e0080d2", "......94", .step = 4 },
	{ NULL },
};

/* clang-format off */
static const struct trampoline trampolines[] = {
	{ SIGRETURN("681180d2010000d4", RT_SIGFRAME_REGS), .rarest = 7 },
	/* glibc: what a function given to makecontext returns to. */
	{ "e00313aa......b5", .rarest = 7,
	  { { STUB_FIBER, .start = -1, .end = 0 } }, .starts_fde = true },
	{ ".f2.03d5e00313aa......b5", .rarest = 11,
	  { { STUB_FIBER, .start = -1, .end = 0 } }, .starts_fde = true },
	/* clone, from the system call on: glibc's, then musl's. */
	{ "881b80d2010000d41f0000f1......54", .rarest = 1,
	  { { STUB_CLONE, .start = 8, .end = 16 } } },
	{ "010000d4400000b4c0035fd6e103c1a820003fd6", .rarest = 3,
	  { { STUB_CLONE, .start = 4, .end = 8 },
	    { STUB_OUTERMOST, .start = 12, .end = 28 } } },
	/* glibc's _start, whose CFI begins late and runs on over __wrap_main. */
	{ ".f2.03d51d0080d21e0080d2e50300aa", .rarest = 4,
	  { { STUB_OUTERMOST, .start = 0, .end = 4 } } },
	{ "030080d2040080d2......9.......9..f2.03d5......1.", .rarest = 19,
	  { { STUB_FRAME, .start = 16, .end = 24, .frame_bytes = 0 } } },
	/* glibc's lazy binding, whose CFI forgets what the PLT has pushed. */
	{ ".f2.03d5e827b3a9e61f01a9", .rarest = 6,
	  { { STUB_FRAME, .start = 0, .end = 4, .frame_bytes = 16 } },
	  .starts_fde = true },
	{ "e827b3a9e61f01a9", .rarest = 2,
	  { { STUB_FRAME, .start = 0, .end = 4, .frame_bytes = 16 },
	    { STUB_FRAME, .start = 4, .end = 64, .frame_bytes = 224 } } },
	{ "e827cda8f17bc1a800021fd6", .rarest = 2,
	  { { STUB_FRAME, .start = -64, .end = 4, .frame_bytes = 224 },
	    { STUB_FRAME, .start = 4, .end = 8, .frame_bytes = 16 },
	    { STUB_FRAME, .start = 8, .end = 12, .frame_bytes = 0 } } },
	{ NULL },
};
/* clang-format on */

extern const struct insn_decoder arm64_decoder;

const struct arch_ops arm64_ops = {
	.reloc_abs32 = R_AARCH64_ABS32,
	.reloc_abs64 = R_AARCH64_ABS64,
	.padding_length = padding_length,
	.plt_insns = plt_insns,
	.plt_push_bytes = 16,
	.plt_align = 4,
	.plt_slot = plt_slot,
	.entry_shapes = entry_shapes,
	.trampolines = trampolines,
	.decoder = DECODES_ARM ? &arm64_decoder : NULL,
};
