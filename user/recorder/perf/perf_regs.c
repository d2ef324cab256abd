// SPDX-License-Identifier: GPL-2.0-or-later
/* Renumbers registers from perf's order to DWARF's. */
#include "recorder/perf/perf_regs.h"

#include <stdio.h>

#include "ehprof/unwind/isa.h"
#include "recorder/perf/old_kernels.h"
#include "util/memory.h"

#define NONE EHPROF_NO_COLUMN
#define PC 0xfe

/* The instruction sets of 32- and 64-bit tasks, and the registers to ask for. */
#if defined(__x86_64__)
#define MACHINE                                                \
	{                                                      \
		EHPROF_ISA_X86_32, EHPROF_ISA_X86_64, 0xff01ff \
	}
#elif defined(__i386__)
#define MACHINE                                           \
	{                                                 \
		EHPROF_ISA_X86_32, EHPROF_ISA_NONE, 0x1ff \
	}
#elif defined(__aarch64__)
#define MACHINE                                               \
	{                                                     \
		EHPROF_ISA_ARM, EHPROF_ISA_ARM64, 0x1ffffffff \
	}
#elif defined(__arm__)
#define MACHINE                                         \
	{                                               \
		EHPROF_ISA_ARM, EHPROF_ISA_NONE, 0xffff \
	}
#elif defined(__mips__) && !defined(__mips64)
#define MACHINE                                              \
	{                                                    \
		EHPROF_ISA_MIPS, EHPROF_ISA_NONE, 0xf3ffffff \
	}
#elif defined(__riscv) && __riscv_xlen == 64
#define MACHINE                                                 \
	{                                                       \
		EHPROF_ISA_NONE, EHPROF_ISA_RISCV64, 0xffffffff \
	}
#else
#define MACHINE                                     \
	{                                           \
		EHPROF_ISA_NONE, EHPROF_ISA_NONE, 0 \
	}
#endif

static const struct {
	enum ehprof_isa narrow, wide;
	uint64_t mask;
} machine = MACHINE;

/* ARM's kernel has helpers that use no stack, and lie in no mapping. */
#define ARM_HELPERS_START 0xffff0fa0
#define ARM_HELPERS_BYTES 0x50
#define ARM_LINK 14

/* rbx and r12 to r15, which old kernels leave to their own C code to preserve. */
#define X86_64_CALLEE_SAVED 0xf008U
#define X86_64_RBP 0x40U

/* The DWARF number of perf's register @index. */
static unsigned int column_of(enum ehprof_isa isa, unsigned int index)
{
	static const uint8_t x86_64[] = { 0, 3, 2, 1, 4, 5, 6, 7, PC };
	static const uint8_t x86_32[] = { 0, 3, 1, 2, 6, 7, 5, 4, PC };

	switch (isa) {
	case EHPROF_ISA_X86_64:
		return index < ARRAY_SIZE(x86_64) ? x86_64[index] : index - 8;
	case EHPROF_ISA_X86_32:
		return index < ARRAY_SIZE(x86_32) ? x86_32[index] : NONE;
	case EHPROF_ISA_ARM64:
		return index == 32 ? PC : index;
	case EHPROF_ISA_ARM:
		/* Under arm64, the later of these two is the pc on every kernel. */
		return index == 15 || index == 32 ? PC :
		       index < 15		  ? index :
						    NONE;
	default:
		return index ?: PC;
	}
}

static uint64_t signature_mask(void)
{
#ifdef __aarch64__
	const uint64_t all = (1ULL << 55) - 1;
	register uint64_t link __asm__("x30") = all;

	/* XPACLRI, which does nothing on a CPU that signs nothing. */
	__asm__("hint #7" : "+r"(link));
	return all & ~link;
#else
	return 0;
#endif
}

/*
 * perf passes on whatever lies in a slot that the entry code did not fill, and no
 * probe can tell. So this goes by the version, and errs on the side of cutting.
 */
struct perf_regs_format perf_regs_format(void)
{
	struct perf_regs_format format = { machine.mask, signature_mask() };
	const struct utsname kernel = kernel_uname();

	if (machine.wide != EHPROF_ISA_X86_64)
		return format;
	if (kernel_is_before(&kernel, 4, 16))
		format.stale_in_kernel = X86_64_CALLEE_SAVED | X86_64_RBP;
	if (kernel_is_before(&kernel, 4, 6))
		format.stale_in_user = X86_64_CALLEE_SAVED;
	/* A system call then kept even the stack pointer elsewhere. */
	if (kernel_is_before(&kernel, 4, 1))
		format.stale_in_kernel = ~0U;
	return format;
}

static bool begin(const struct perf_regs_format *format, bool is_32_bit,
		  struct ehprof_regs *out)
{
	*out = (struct ehprof_regs){
		.isa = is_32_bit ? machine.narrow : machine.wide,
		.pointer_mask = is_32_bit ? 0 : format->pointer_mask,
	};
	return out->isa;
}

static void set(struct ehprof_regs *regs, unsigned int column, uint64_t value)
{
	if (ehprof_isa_info(regs->isa)->word_size == 4)
		value = (uint32_t)value;
	if (column == PC) {
		regs->pc = value & ~(u64)ehprof_isa_info(regs->isa)->mode_bit;
	} else if (column < EHPROF_NR_REGS) {
		regs->reg[column] = value;
		regs->valid |= 1U << column;
	}
}

bool perf_regs_from_sample(const struct perf_regs_format *format,
			   const uint64_t *values, bool is_32_bit, bool in_user,
			   struct ehprof_regs *out)
{
	uint32_t stale = in_user ? format->stale_in_user :
				   format->stale_in_kernel;

	if (!begin(format, is_32_bit, out))
		return false;
	for (uint64_t left = format->mask; left; left &= left - 1, values++)
		/* An NMI gives all ones for what it could not save. */
		if (*values != UINT64_MAX)
			set(out,
			    column_of(out->isa,
				      (unsigned int)__builtin_ctzll(left)),
			    *values);
	out->valid &= ~stale;
	if (out->isa == EHPROF_ISA_ARM &&
	    out->pc - ARM_HELPERS_START < ARM_HELPERS_BYTES) {
		set(out, PC, out->reg[ARM_LINK]);
		out->valid &= ~(1U << ARM_LINK);
		out->flags = EHPROF_REGS_CALLER;
	}
	return true;
}

bool perf_regs_from_wait(const struct perf_regs_format *format,
			 const uint64_t *call, uint64_t sp, uint64_t pc,
			 bool is_32_bit, struct ehprof_regs *out)
{
	static const uint8_t columns[EHPROF_NR_ISAS][SYSTEM_CALL_WORDS] = {
		[EHPROF_ISA_X86_64] = { 0, 5, 4, 1, 10, 8, 9 },
		[EHPROF_ISA_X86_32] = { 0, 3, 1, 2, 6, 7, 5 },
		[EHPROF_ISA_ARM64] = { 8, 0, 1, 2, 3, 4, 5 },
		[EHPROF_ISA_ARM] = { 7, 0, 1, 2, 3, 4, 5 },
		[EHPROF_ISA_MIPS] = { 2, 4, 5, 6, 7, NONE, NONE },
		[EHPROF_ISA_RISCV64] = { 17, 10, 11, 12, 13, 14, 15 },
	};

	if (!begin(format, is_32_bit, out))
		return false;
	for (size_t i = 0; call && i < SYSTEM_CALL_WORDS; i++)
		set(out, columns[out->isa][i], call[i]);
	set(out, ehprof_isa_info(out->isa)->sp, sp);
	set(out, PC, pc);
	return true;
}
