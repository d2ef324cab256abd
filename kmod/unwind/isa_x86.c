// SPDX-License-Identifier: GPL-2.0-or-later
/* x86-64 and i386: register numbers, calls, and the frames of JIT code. */
#include "frame_pointer.h"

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

static u64 call_target(const struct ehprof_unwinder *unwinder, u64 ra, u64 code)
{
	if ((u8)(code >> 24) != 0xe8)
		return 0;
	return (ra + ehprof_extend_sign(code >> 32, 32)) &
	       unwinder->scratch->word_mask;
}

/* mov %sp,%fp has two encodings, and a REX prefix in 64-bit code. */
static bool x86_sets_fp(const struct ehprof_unwinder *unwinder, u64 code)
{
	if (unwinder->regs.isa == EHPROF_ISA_X86_64) {
		if ((u8)code != 0x48)
			return false;
		code >>= 8;
	}
	return (u16)code == 0xe589 || (u16)code == 0xec8b;
}

/* Whether the instructions in @code run with the return address on top. */
static bool x86_outside_frame(const struct ehprof_unwinder *unwinder, u64 code)
{
	if ((code & 0xfeffffff) == 0xfa1e0ff3) /* endbr */
		return true;
	if ((u8)code == 0x55) /* push fp, which also saves it around calls */
		return x86_sets_fp(unwinder, code >> 8);
	return (u8)code == 0xc3 || (u8)code == 0xc2 || /* ret */
	       /* sub $8,%rsp; call *%rcx: the start of CPython's trampoline */
	       (code & 0xffffffffffffULL) == 0xd1ff08ec8348ULL ||
	       /* HotSpot: a stack probe before push, a poll before ret */
	       (code & 0xff00000000ffffffULL) == 0x5500000000248489ULL ||
	       (code & 0xff00000000ffffULL) == 0xc300000000870fULL;
}

/* The rest of CPython's trampoline: call *%rcx, if ahead; add $8,%rsp; ret. */
static bool x86_in_trampoline(const struct ehprof_unwinder *unwinder, u64 code)
{
	if ((u16)code == 0xd1ff)
		code >>= 16;
	return unwinder->regs.isa == EHPROF_ISA_X86_64 &&
	       (code & 0xffffffffffULL) == 0xc308c48348ULL;
}

#ifdef __KERNEL__
/* The code cannot be read, so the reader is to guess. */
#define x86_looks_like_trampoline(probe, sp, fp) \
	succeeded(probe, EHPROF_STOP_BUDGET)
#else
#include "ehprof/unwind/trampoline_guess.h"
#endif

static enum place x86_caller_place(struct probe *probe, u64 sp, u64 fp)
{
	const struct ehprof_unwinder *unwinder = probe->unwinder;
	u64 code;

	/* A trampoline calls compiled code, so most frames need no look. */
	if (unwinder->regs.isa != EHPROF_ISA_X86_64 || !unwinder->nr_frames ||
	    !(unwinder->frames[unwinder->nr_frames - 1] >> 63))
		return IN_RECORD;
	if (peek(probe, unwinder->regs.pc, 8, &code))
		return x86_in_trampoline(unwinder, code) ? IN_TRAMPOLINE :
							   IN_RECORD;
	return x86_looks_like_trampoline(probe, sp, fp) ? IN_LIKELY_TRAMPOLINE :
							  IN_RECORD;
}

static enum place x86_leaf_place(struct probe *probe, u64 sp, u64 fp)
{
	const struct ehprof_unwinder *unwinder = probe->unwinder;
	unsigned int word = unwinder->scratch->isa->word_size;
	u64 pc = unwinder->regs.pc, code, top, entry;
	bool has_code = peek(probe, pc, 8, &code);

	if (has_code && x86_outside_frame(unwinder, code))
		return ON_TOP;
	if (has_code && x86_in_trampoline(unwinder, code))
		return IN_TRAMPOLINE;
	if (sp == fp)
		return IN_RECORD;
	if (!peek(probe, sp, word, &top))
		return UNCLEAR;
	if (top == fp && !has_code)
		return UNCLEAR;
	if (top == fp && x86_sets_fp(unwinder, code))
		return UNDER_FP;
	if (!mapping_at(probe, top - 1))
		return IN_RECORD;

	/* Either there is no frame here, or a dead callee left this behind. */
	if (!peek(probe, top - EHPROF_CALL_BYTES, EHPROF_CALL_BYTES, &code))
		return UNCLEAR;
	if (!x86_ends_in_call(code))
		return IN_RECORD;
	entry = call_target(unwinder, top, code);
	if (!entry)
		return UNCLEAR;
	/* After pop or leave, an epilogue can still poll or make a tail call. */
	if (peek(probe, pc - 1, 1, &code) && (code == 0x5d || code == 0xc9))
		return UNCLEAR;
	if (pc - entry >= MAX_STUB_BYTES ||
	    ehprof_frame_pointer_is_set(probe, entry, pc))
		return IN_RECORD;
	return ON_TOP;
}

static const struct ehprof_frame_pointer_ops frames = {
	.leaf_place = x86_leaf_place,
	.caller_place = x86_caller_place,
	.call_target = call_target,
	.sets_fp = x86_sets_fp,
	.alignment = 1,
};

const struct ehprof_isa_info ehprof_isa_x86_64 = {
	.word_size = 8,
	.sp = 7,
	.fp = 6,
	.link = EHPROF_NO_COLUMN,
	.pc = 16,
	.red_zone = 128,
	.ends_in_call = x86_ends_in_call,
	.frame_pointer = &frames,
};

const struct ehprof_isa_info ehprof_isa_x86_32 = {
	.word_size = 4,
	.sp = 4,
	.fp = 5,
	.link = EHPROF_NO_COLUMN,
	.pc = 8,
	.ends_in_call = x86_ends_in_call,
	.frame_pointer = &frames,
};
