// SPDX-License-Identifier: GPL-2.0-or-later
/* The bytes of padding, PLTs, entry points and trampolines in ARM and Thumb. */
#include "arch/arch_ops.h"

/* How far above sp a signal's registers lie. */
#define SIGFRAME_REGS 32
#define RT_SIGFRAME_REGS 160

static bool ends_in_call(const uint8_t *code, bool big_endian)
{
	uint32_t before = load_u32(code), last = load_u32(code + 4);

	return (last & 0x0f000000) == 0x0b000000 || /* bl */
	       (last & 0xfe000000) == 0xfa000000 || /* blx label */
	       (last & 0x0ffffff0) == 0x012fff30 || /* blx register */
	       (before & 0x0fffffff) == 0x01a0e00f || /* mov lr, pc */
	       (last & 0xc000f800) == 0xc000f000 || /* Thumb bl, blx label */
	       (last & 0xff870000) == 0x47800000; /* Thumb blx register */
}

static size_t padding_length(const uint8_t *code, size_t size)
{
	if (pattern_matches(code, size, "00f020e3") || /* ARM's nop */
	    pattern_matches(code, size, "aff30080") || /* Thumb's nop.w */
	    pattern_matches(code, size, "00000000"))
		return 4;
	return pattern_matches(code, size, "00bf") ? 2 : 0;
}

static uint32_t arm_immediate(uint32_t instruction)
{
	uint32_t value = instruction & 0xff, turn = (instruction >> 7) & 0x1e;

	return turn ? value >> turn | value << (32 - turn) : value;
}

/* [bx pc; nop;] add ip, pc, #a; add ip, ip, #b ...; ldr pc, [ip, #c]! */
static uint64_t plt_slot(struct elf_file *elf, uint64_t stub, uint64_t address)
{
	uint32_t code[5], slot;
	size_t at;

	if (!elf_file_read_address(elf, stub, code, sizeof(code)))
		return 0;
	at = (code[0] & 0xffff) == 0x4778;
	if ((code[at] & 0xfffff000) != 0xe28fc000)
		return 0;
	slot = (uint32_t)(stub + at * 4 + 8) + arm_immediate(code[at]);
	for (at++; at < 4 && (code[at] & 0xfffff000) == 0xe28cc000; at++)
		slot += arm_immediate(code[at]);
	if ((code[at] & 0xfffff000) != 0xe5bcf000 ||
	    address >= stub + at * 4 + 4)
		return 0;
	return slot + (code[at] & 0xfff);
}

static const struct plt_insn plt_insns[] = {
	{ "04e02de5", PLT_PUSHES_LINK }, /* push {lr} */
	{ "..f...e5", PLT_JUMPS }, /* ldr pc */
	{ "........", PLT_KEEPS },
	{ NULL },
};

static const struct entry_shape entry_shapes[] = {
	/* glibc's ld.so, up to its jump into the program. */
	{ "..a.9fe5..4.9fe50d00a0e1", "16ff2fe1", .step = 4 },
	{ "..a.9fe50d00a0e1", "16ff2fe1", .step = 4 },
	/* A program, up to the call that never returns. */
	{ "00b0a0e300e0a0e3", "......eb", .step = 4 },
	{ "4ff0000b4ff0000e", "..f...e.", .step = 2 },
	{ "4ff0000b4ff0000e", "..f0..f.", .step = 2 },
	{ NULL },
};

/* clang-format off */
static const struct trampoline trampolines[] = {
	{ SIGRETURN("7770a0e3..00.0ef", SIGFRAME_REGS), .rarest = 0 },
	{ SIGRETURN("ad70a0e3..00.0ef", RT_SIGFRAME_REGS), .rarest = 0 },
	{ SIGRETURN("772700df", SIGFRAME_REGS), .rarest = 0 },
	{ SIGRETURN("ad2700df", RT_SIGFRAME_REGS), .rarest = 0 },
	{ SIGRETURN("4ff0770700df", SIGFRAME_REGS), .rarest = 2 },
	{ SIGRETURN("4ff0ad0700df", RT_SIGFRAME_REGS), .rarest = 2 },
	/* glibc: what a function given to makecontext returns to. */
	{ "00f020e30400b0e1......1a", .rarest = 11,
	  { { STUB_FIBER, .start = 3, .end = 4 } } },
	/* clone, from the system call on: glibc's in each mode, then musl's. */
	{ "000000ef000050e3..00000a9000bde8", .rarest = 3,
	  { { STUB_CLONE, .start = 4, .end = 12, .frame_bytes = 8 } } },
	{ "04009de508c09de43cff2fe1", .rarest = 7,
	  { { STUB_OUTERMOST, .start = 0, .end = 20 } } },
	{ "00df0028..d090bc", .rarest = 1,
	  { { STUB_CLONE, .start = 2, .end = 6, .frame_bytes = 8 } } },
	{ "01985df808cbe047", .rarest = 5,
	  { { STUB_OUTERMOST, .start = 0, .end = 15 } } },
	{ "000000ef000010e10100000af000bde8", .rarest = 3,
	  { { STUB_CLONE, .start = 4, .end = 12, .frame_bytes = 16 },
	    { STUB_OUTERMOST, .start = 20, .end = 40 } } },
	{ "00df004201d0f0bc70473046", .rarest = 1,
	  { { STUB_CLONE, .start = 2, .end = 6, .frame_bytes = 16 },
	    { STUB_OUTERMOST, .start = 10, .end = 24 } } },
	/* glibc's lazy binding, whose CFI forgets what the PLT has pushed. */
	{ "1f002de904001ee50e104ce0", .rarest = 11,
	  { { STUB_FRAME, .start = 0, .end = 4, .frame_bytes = 4 },
	    { STUB_FRAME, .start = 4, .end = 32, .frame_bytes = 24 },
	    { STUB_FRAME, .start = 32, .end = 36, .frame_bytes = 0 } } },
	{ NULL },
};
/* clang-format on */

extern const struct insn_decoder arm_decoder;

const struct arch_ops arm_ops = {
	.has_exidx = true,
	.reloc_abs32 = R_ARM_ABS32,
	.padding_length = padding_length,
	.ends_in_call = ends_in_call,
	.plt_insns = plt_insns,
	.plt_push_bytes = 4,
	.plt_align = 4,
	.plt_slot = plt_slot,
	.entry_shapes = entry_shapes,
	.trampolines = trampolines,
	.clone_clobbers = 0xf0, /* r4 to r7 */
	.decoder = DECODES_ARM ? &arm_decoder : NULL,
};
