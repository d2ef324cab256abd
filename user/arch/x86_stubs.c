// SPDX-License-Identifier: GPL-2.0-or-later
/* The bytes of padding, PLTs, entry points and trampolines on x86-64 and i386. */
#include "arch/arch_ops.h"
#include "arch/x86_registers.h"
#include "elf/elf_tables.h"

/* How far above sp a signal's registers lie. */
#define UCONTEXT_REGS_64 40
#define RT_SIGFRAME_REGS_32 176

static size_t x86_padding_length(const uint8_t *code, size_t size)
{
	/* clang-format off */
	static const struct {
		uint8_t size;
		uint64_t bytes; /* the first is the lowest */
	} fillers[] = {
		/* nop, int3 and the linker's zeros */
		{ 1, 0x90 }, { 1, 0xcc }, { 1, 0x00 },
		/* nopl */
		{ 3, 0x001f0f }, { 4, 0x401f0f }, { 5, 0x441f0f },
		{ 7, 0x801f0f }, { 8, 0x841f0f },
		/* lea of esi or edi to itself */
		{ 3, 0x00768d }, { 4, 0x26748d }, { 6, 0x00b68d },
		{ 7, 0x26b48d }, { 7, 0x27bc8d },
	};
	/* clang-format on */
	size_t prefixes = 0;
	uint64_t bytes = 0;

	while (prefixes < size &&
	       (code[prefixes] == 0x66 || code[prefixes] == 0x2e))
		prefixes++;
	size -= prefixes;
	memcpy(&bytes, code + prefixes, MIN(size, sizeof(bytes)));
	for (size_t i = 0; i < ARRAY_SIZE(fillers); i++)
		if (!((bytes ^ fillers[i].bytes)
		      << (64 - 8 * fillers[i].size)) &&
		    fillers[i].size <= size)
			return prefixes + fillers[i].size;
	return 0;
}

/* Entries take 16 bytes, or 8 when they cannot bind lazily. */
static uint64_t plt_slot(struct elf_file *elf, uint64_t stub, uint64_t address)
{
	unsigned char code[11] = { 0 };
	size_t at = 0;
	int32_t operand;

	if (stub / 16 != address / 16 ||
	    !elf_file_read_address(elf, stub, code, sizeof(code)))
		return 0;
	if (pattern_matches(code, sizeof(code), "f30f1e")) /* endbr */
		at += 4;
	if (code[at] == 0xf2) /* bnd */
		at++;
	if (code[at] != 0xff)
		return 0;
	memcpy(&operand, code + at + 2, sizeof(operand));

	/* jmp *operand(%ebx) */
	if (code[at + 1] == 0xa3)
		return (uint32_t)(elf_tables_dynamic(elf, DT_PLTGOT) + operand);
	if (code[at + 1] != 0x25)
		return 0;
	if (elf_file_info(elf)->isa == EHPROF_ISA_X86_32)
		return (uint32_t)operand;
	return stub + at + 6 + operand;
}

static const struct plt_insn plt_insns[] = {
	{ "ff25........", PLT_JUMPS }, /* jmp *slot */
	{ "ffa3........", PLT_JUMPS }, /* jmp *slot(%ebx) */
	{ "f2ff25........", PLT_JUMPS }, /* bnd jmp *slot */
	{ "e9........", PLT_JUMPS }, /* jmp header */
	{ "f2e9........", PLT_JUMPS }, /* bnd jmp header */
	{ "ff6104", PLT_JUMPS }, /* jmp *4(%ecx) */
	{ "68........", PLT_PUSHES }, /* push $number */
	{ "4153", PLT_PUSHES }, /* push %r11 */
	{ "51", PLT_PUSHES }, /* push %ecx */
	{ "ff31", PLT_PUSHES }, /* push (%ecx) */
	{ "ff35........", PLT_PUSHES_IN_HEADER }, /* push slot */
	{ "ffb3........", PLT_PUSHES_IN_HEADER }, /* push slot(%ebx) */
	{ "f30f1ef.", PLT_KEEPS }, /* endbr */
	{ "41bb........", PLT_KEEPS }, /* mov $number,%r11d */
	{ "b9........", PLT_KEEPS }, /* mov $number,%ecx */
	{ "8d8b........", PLT_KEEPS }, /* lea slot(%ebx),%ecx */
	{ NULL },
};

/* A lazy entry, and the header. */
static const char *const unmistakable_plt_64[] = { "ff25........68........e9",
						   "ff35........ff25", NULL };

static const char *const unmistakable_plt_32[] = {
	"ff25........68........e9", "ff35........ff25",
	"ffa3........68........e9", "ffb304000000ffa308000000", NULL
};

static const struct entry_shape entry_shapes_64[] = {
	/* glibc's ld.so, up to its jump into the program. */
	{ "4889e7e8", "41ffe4", .step = 1 },
	{ "f30f1efa4889e7e8", "41ffe4", .step = 1 },
	/* A program, up to the call that never returns. */
	{ "4831ed", "f0e8........", .step = 1 },
	{ "31ed", "ff15........f4", .step = 1 },
	{ "31ed", "e8........f4", .step = 1 },
	{ NULL },
};

static const struct entry_shape entry_shapes_32[] = {
	{ "89e0", "ffe7", .step = 1 }, /* ld.so */
	{ "31ed89e0", "50e8........", .step = 1 },
	{ "31ed5e", "e8........f4", .step = 1 },
	{ NULL },
};

/* clang-format off */
static const struct trampoline trampolines_64[] = {
	{ SIGRETURN("48c7c00f0000000f05", UCONTEXT_REGS_64), .rarest = 8 },
	{ SIGRETURN("b80f0000000f05", UCONTEXT_REGS_64), .rarest = 6 },
	/* glibc: what a function given to makecontext returns to. */
	{ "4889dc488b3c244885ff74", .rarest = 2,
	  { { STUB_FIBER, .start = -1, .end = 0 },
	    { STUB_OUTERMOST, .start = 0, .end = 26 } } },
	/* glibc's clone and clone3, from the system call on. */
	{ "0f054885c07c..7401c3", .rarest = 1,
	  { { STUB_CLONE, .start = 0, .end = 10, .frame_bytes = 8 } } },
	/* musl's clone and vfork. */
	{ "0f0585c0750f31ed5f41ffd1", .rarest = 1,
	  { { STUB_CLONE, .start = 0, .end = 6, .frame_bytes = 8 },
	    { STUB_OUTERMOST, .start = 6, .end = 21 },
	    { STUB_CLONE, .start = 21, .end = 22, .frame_bytes = 8 } } },
	{ "5ab83a0000000f0552", .rarest = 0,
	  { { STUB_RETURN_IN_REG, .start = 1, .end = 9, .ra_reg = RDX } } },
	{ NULL },
};

static const struct trampoline trampolines_32[] = {
	{ SIGRETURN("b8ad000000cd80", RT_SIGFRAME_REGS_32), .rarest = 1 },
	/* sigreturn, which first pops the signal's number. */
	{ "58b877000000cd80", .rarest = 6,
	  { { STUB_SIGNAL, .start = 0, .end = 1, .regs_offset = 20 },
	    { STUB_SIGNAL, .start = 1, .end = 8, .regs_offset = 16 } } },
	/* glibc: what a function given to makecontext returns to. */
	{ "c38d249c", .rarest = 3, { { STUB_FIBER, .start = 0, .end = 1 } } },
	/* glibc's clone and clone3, from the system call on. */
	{ "cd805f5e5b85c00f8c........7401c3", .rarest = 0,
	  { { STUB_CLONE, .start = 0, .end = 3, .frame_bytes = 16 },
	    { STUB_CLONE, .start = 3, .end = 4, .frame_bytes = 12 },
	    { STUB_CLONE, .start = 4, .end = 5, .frame_bytes = 8 },
	    { STUB_CLONE, .start = 5, .end = 16, .frame_bytes = 4 } } },
	{ "cd8085c074095e5b0f8c........c3", .rarest = 0,
	  { { STUB_CLONE, .start = 0, .end = 7, .frame_bytes = 12 },
	    { STUB_CLONE, .start = 7, .end = 8, .frame_bytes = 8 },
	    { STUB_CLONE, .start = 8, .end = 15, .frame_bytes = 4 } } },
	/* musl's clone. */
	{ "cd8085c0750e89e831edffd0", .rarest = 0,
	  { { STUB_CLONE, .start = 0, .end = 6, .frame_bytes = 36 },
	    { STUB_OUTERMOST, .start = 6, .end = 20 },
	    { STUB_CLONE, .start = 20, .end = 23, .frame_bytes = 36 } } },
	/* glibc's plain memcpy, which pushes a register that its CFI leaves out. */
	{ "5089c8c1e90283e003f3a589c1f3a45889c789d6", .rarest = 10,
	  { { STUB_FRAME, .start = 1, .end = 16, .frame_bytes = 8 } } },
	/* The copy of __x86.get_pc_thunk.bx in glibc's start files. */
	{ "8b1c24c3", .rarest = 1,
	  { { STUB_FRAME, .start = 0, .end = 4, .frame_bytes = 4 } } },
	{ NULL },
};

/* As in the kernel's struct sigcontext. */
static const uint8_t signal_columns_64[] = {
	R8, R9, R10, R11, R12, R13, R14, R15,
	RDI, RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP
};
static const uint8_t signal_columns_32[] = {
	EDI, ESI, EBP, ESP, EBX, EDX, ECX, EAX,
	EHPROF_NO_COLUMN, EHPROF_NO_COLUMN, EIP
};
/* clang-format on */

extern const struct insn_decoder x86_64_decoder, x86_32_decoder;

const struct arch_ops x86_64_ops = {
	.has_unaligned_code = true,
	.trusts_signal_cfi = true,
	.reloc_abs32 = R_X86_64_32,
	.reloc_abs64 = R_X86_64_64,
	.padding_length = x86_padding_length,
	.plt_insns = plt_insns,
	.plt_push_bytes = 8,
	.unmistakable_plt = unmistakable_plt_64,
	.plt_align = 8,
	.plt_slot = plt_slot,
	.entry_shapes = entry_shapes_64,
	.trampolines = trampolines_64,
	.signal_columns = signal_columns_64,
	.nr_signal_columns = sizeof(signal_columns_64),
	.decoder = DECODES_OTHERS ? &x86_64_decoder : NULL,
};

const struct arch_ops x86_32_ops = {
	.has_unaligned_code = true,
	.trusts_signal_cfi = true,
	.reloc_abs32 = R_386_32,
	.padding_length = x86_padding_length,
	.plt_insns = plt_insns,
	.plt_push_bytes = 4,
	.unmistakable_plt = unmistakable_plt_32,
	.plt_align = 8,
	.plt_slot = plt_slot,
	.entry_shapes = entry_shapes_32,
	.trampolines = trampolines_32,
	.signal_columns = signal_columns_32,
	.nr_signal_columns = sizeof(signal_columns_32),
	.clone_clobbers = 1U << EBX | 1U << ESI | 1U << EDI,
	.decoder = DECODES_OTHERS ? &x86_32_decoder : NULL,
};
