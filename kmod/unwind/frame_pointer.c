// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Steps out of generated code, which has no unwind data, by its frame pointer.
 * Following a pointer that the code has not set up would skip callers silently,
 * so this looks for evidence in the code and on the stack. Where that is
 * unclear, it stops or flags the frame.
 */
#include "unwind_internal.h"

#define MAX_FRAME_BYTES (64 << 10)
/* How far a frameless stub, or a prologue, reaches from its entry. */
#define MAX_STUB_BYTES 256
#define PROLOGUE_BYTES 24
#define ARM64_NEARBY_BYTES 16384
/* Looking at the code, in the steps of CFA instructions. */
#define PROBE_STEPS 32
/* What is spent on showing that no caller was skipped: a frame, and a walk. */
#define MAX_GAP_WORDS 128
#define MAX_GAP_LOOKUPS 24
#define LOWEST_CODE 4096
/* CPython maps its trampolines in blocks of this size. */
#define TRAMPOLINE_BLOCK_BYTES (64 << 10)
#define OBJECT_BITS(frame) ((frame) >> 40)

/* Where the return address is in an innermost frame. */
enum place {
	IN_RECORD,
	ON_TOP,
	UNDER_FP,
	IN_LINK,
	/* The next two leave the callee-saved registers as they were. */
	IN_TRAMPOLINE,
	IN_LIKELY_TRAMPOLINE,
	IN_LIKELY_RECORD,
	UNCLEAR
};

/*
 * Looks at the task, where failing is an answer too: a spill has no copy of
 * the code. Only a reason to spill is kept, and it overrides the outcome.
 */
struct probe {
	struct ehprof_unwinder *walk;
	enum ehprof_stop_reason spill;
};

static bool succeeded(struct probe *probe, enum ehprof_stop_reason end)
{
	if (ehprof_stop_needs_stack_copy(end))
		probe->spill = end;
	return !end;
}

static bool peek(struct probe *probe, u64 address, unsigned int size, u64 *out)
{
	return succeeded(probe, ehprof_read(probe->walk, address, size, out));
}

static const struct ehprof_exec_mapping *code_at(struct probe *probe,
						 u64 address)
{
	const struct ehprof_exec_mapping *code;

	if (!succeeded(probe,
		       ehprof_exec_mapping_at(probe->walk, address, &code)))
		return NULL;
	return code;
}

/* @code is what precedes @ra. Gives 0 unless it is a direct call. */
static u64 call_target(const struct ehprof_unwinder *walk, u64 ra, u64 code)
{
	u32 last = (u32)(code >> 32);

	if (walk->regs.isa == EHPROF_ISA_ARM64)
		return last >> 26 != 0x25 ?
			       0 :
			       ra - 4 + ehprof_extend_sign(last << 6 >> 4, 28);
	if ((u8)(code >> 24) != 0xe8)
		return 0;
	return (ra + ehprof_extend_sign(last, 32)) & walk->scratch->word_mask;
}

static bool x86_sets_fp(const struct ehprof_unwinder *walk, u64 code)
{
	if (walk->regs.isa == EHPROF_ISA_X86_64) {
		if ((u8)code != 0x48)
			return false;
		code >>= 8;
	}
	return (u16)code == 0xe589 || (u16)code == 0xec8b;
}

/* Whether the code from @start up to @end sets the frame pointer. */
static bool sets_fp(struct probe *probe, u64 start, u64 end)
{
	bool is_arm64 = probe->walk->regs.isa == EHPROF_ISA_ARM64;
	u64 code;

	probe->walk->budget -= PROBE_STEPS;
	if (end - start > PROLOGUE_BYTES)
		end = start + PROLOGUE_BYTES;
	for (; start != end && peek(probe, start, 4, &code); start++) {
		if (is_arm64 ?
			    !(start & 3) && (code & 0xffc003ff) == 0x910003fd :
			    x86_sets_fp(probe->walk, code))
			return true;
	}
	return false;
}

/* Whether the instructions in @code run with the return address on top. */
static bool x86_outside_frame(const struct ehprof_unwinder *walk, u64 code)
{
	if ((code & 0xfeffffff) == 0xfa1e0ff3) /* endbr */
		return true;
	if ((u8)code == 0x55) /* push fp, which also saves it around calls */
		return x86_sets_fp(walk, code >> 8);
	return (u8)code == 0xc3 || (u8)code == 0xc2 || /* ret */
	       /* sub $8,%rsp; call *%rcx: the start of CPython's trampoline */
	       (code & 0xffffffffffffULL) == 0xd1ff08ec8348ULL ||
	       /* HotSpot: a stack probe before push, a poll before ret */
	       (code & 0xff00000000ffffffULL) == 0x5500000000248489ULL ||
	       (code & 0xff00000000ffffULL) == 0xc300000000870fULL;
}

/* The rest of CPython's trampoline: call *%rcx, if ahead; add $8,%rsp; ret. */
static bool x86_in_trampoline(const struct ehprof_unwinder *walk, u64 code)
{
	if ((u16)code == 0xd1ff)
		code >>= 16;
	return walk->regs.isa == EHPROF_ISA_X86_64 &&
	       (code & 0xffffffffffULL) == 0xc308c48348ULL;
}

static const struct ehprof_exec_mapping *code_named_by(struct probe *probe,
						       u64 slot, u64 *ra)
{
	return peek(probe, slot, 8, ra) ? code_at(probe, *ra - 1) : NULL;
}

/*
 * A stack copy holds no code. What is left to tell a trampoline by is where it
 * lies, and that it stands between two functions of one binary.
 */
static bool x86_looks_like_trampoline(struct probe *probe, u64 sp, u64 fp)
{
	const struct ehprof_unwinder *walk = probe->walk;
	const struct ehprof_exec_mapping *code =
		code_at(probe, walk->regs.pc - 1);
	u64 ra;

	if (!code || (code->end - code->start) & (TRAMPOLINE_BLOCK_BYTES - 1))
		return false;
	code = code_named_by(probe, sp + 8, &ra);
	if (!code || !code->dso ||
	    OBJECT_BITS(ra - 1 + code->bias) !=
		    OBJECT_BITS(walk->frames[walk->nr_frames - 1]))
		return false;
	/* A record that leads to more generated code is better evidence. */
	code = fp - sp <= MAX_FRAME_BYTES ? code_named_by(probe, fp + 8, &ra) :
					    NULL;
	return !code || code->dso;
}

static enum place x86_64_caller_place(struct probe *probe, u64 sp, u64 fp)
{
	const struct ehprof_unwinder *walk = probe->walk;
	u64 code;

	/* A trampoline calls compiled code, so most frames need no look. */
	if (!walk->nr_frames || !(walk->frames[walk->nr_frames - 1] >> 63))
		return IN_RECORD;
	if (peek(probe, walk->regs.pc, 8, &code))
		return x86_in_trampoline(walk, code) ? IN_TRAMPOLINE :
						       IN_RECORD;
	return x86_looks_like_trampoline(probe, sp, fp) ? IN_LIKELY_TRAMPOLINE :
							  IN_RECORD;
}

static enum place x86_leaf_place(struct probe *probe, u64 sp, u64 fp)
{
	const struct ehprof_unwinder *walk = probe->walk;
	unsigned int word = walk->scratch->abi->word_size;
	u64 pc = walk->regs.pc, code, top, entry;
	bool has_code = peek(probe, pc, 8, &code);

	if (has_code && x86_outside_frame(walk, code))
		return ON_TOP;
	if (has_code && x86_in_trampoline(walk, code))
		return IN_TRAMPOLINE;
	if (sp == fp)
		return IN_RECORD;
	if (!peek(probe, sp, word, &top))
		return UNCLEAR;
	if (top == fp && !has_code)
		return UNCLEAR;
	if (top == fp && x86_sets_fp(walk, code))
		return UNDER_FP;
	if (!code_at(probe, top - 1))
		return IN_RECORD;

	/* Either there is no frame here, or a dead callee left this behind. */
	if (!peek(probe, top - EHPROF_CALL_BYTES, EHPROF_CALL_BYTES, &code))
		return UNCLEAR;
	if (!ehprof_isa_info(walk->regs.isa)->ends_in_call(code))
		return IN_RECORD;
	entry = call_target(walk, top, code);
	if (!entry)
		return UNCLEAR;
	/* After pop or leave, an epilogue can still poll or make a tail call. */
	if (peek(probe, pc - 1, 1, &code) && (code == 0x5d || code == 0xc9))
		return UNCLEAR;
	if (pc - entry >= MAX_STUB_BYTES || sets_fp(probe, entry, pc))
		return IN_RECORD;
	return ON_TOP;
}

static bool arm64_outside_frame(u64 code)
{
	return (code & 0xffbff3ff) == 0xd61f03c0 || /* ret, br x30 */
	       (code & 0xfffffbff) == 0xd65f0bff || /* retaa, retab */
	       (code & 0xffffff1f) == 0xd503231f || /* paciasp, autiasp */
	       (code & 0xfe407fff) == 0xa8007bfd || /* stp x29, x30, [sp] */
	       (code & 0xffc003ff) == 0x910003fd; /* add x29, sp, #n */
}

static enum place arm64_leaf_place(struct probe *probe, u64 fp)
{
	const struct ehprof_unwinder *walk = probe->walk;
	u64 pc = walk->regs.pc, mask = walk->scratch->pc_mask;
	const struct ehprof_exec_mapping *caller;
	u64 link, saved, code;

	if (ehprof_register(walk, 30, &link))
		return UNCLEAR;
	link &= mask;
	if (peek(probe, pc, 4, &code) && arm64_outside_frame(code))
		return IN_LINK;
	if (peek(probe, fp + 8, 8, &saved) && (saved & mask) == link)
		return IN_RECORD;

	/* After a call of its own, the link register points into this code. */
	caller = code_at(probe, link - 1);
	if (!caller)
		return IN_RECORD;
	if (caller->dso)
		return IN_LINK;
	if (!peek(probe, link - EHPROF_CALL_BYTES, EHPROF_CALL_BYTES, &code))
		return UNCLEAR;
	if (pc - call_target(walk, link, code) < MAX_STUB_BYTES ||
	    pc - link + ARM64_NEARBY_BYTES >= 2ULL * ARM64_NEARBY_BYTES)
		return UNCLEAR;
	return IN_LIKELY_RECORD;
}

/*
 * Code that leaves the frame pointer alone leads to a compiled caller's record,
 * whose return address follows a call to that caller.
 */
static bool is_return_address(struct probe *probe, u64 ra, bool from_record)
{
	const struct ehprof_exec_mapping *code = code_at(probe, ra - 1);
	u64 before, entry;

	if (!code)
		return false;
	if (!code->dso ||
	    !peek(probe, ra - EHPROF_CALL_BYTES, EHPROF_CALL_BYTES, &before))
		return true;
	if (!ehprof_isa_info(probe->walk->regs.isa)->ends_in_call(before))
		return false;
	entry = call_target(probe->walk, ra, before);
	return !from_record || entry < code->start || entry >= code->end ||
	       !sets_fp(probe, entry, entry + PROLOGUE_BYTES);
}

static bool may_be_return_address(struct probe *probe, u64 value)
{
	struct ehprof_unwinder *walk = probe->walk;
	const struct ehprof_memory_range *stack = &walk->scratch->window;
	u64 before;

	value &= walk->scratch->pc_mask;
	if (value < LOWEST_CODE || value >> 56 ||
	    value - stack->start < stack->end - stack->start)
		return false;
	if (walk->scratch->gap_lookups == MAX_GAP_LOOKUPS)
		return true;
	walk->scratch->gap_lookups++;
	if (!code_at(probe, value - 1))
		return false;
	return !peek(probe, value - EHPROF_CALL_BYTES, EHPROF_CALL_BYTES,
		     &before) ||
	       ehprof_isa_info(walk->regs.isa)->ends_in_call(before);
}

/*
 * If the record at @fp is an outer function's, then the return addresses of
 * the frames in between lie below it. One that is found there may instead be
 * left over from a call that has returned.
 */
static bool may_skip_callers(struct probe *probe, u64 sp, u64 fp)
{
	unsigned int word = probe->walk->scratch->abi->word_size;
	u64 value;

	if (fp - sp > (u64)MAX_GAP_WORDS * word)
		return true;
	for (; sp < fp; sp += word) {
		probe->walk->budget--;
		if (!peek(probe, sp, word, &value) ||
		    may_be_return_address(probe, value))
			return true;
	}
	return false;
}

static enum ehprof_stop_reason leave(struct probe *probe, enum place place,
				     u64 sp, u64 fp, u64 *frame)
{
	bool in_record = place == IN_RECORD || place == IN_LIKELY_RECORD;
	bool in_trampoline = place == IN_TRAMPOLINE ||
			     place == IN_LIKELY_TRAMPOLINE;
	struct ehprof_unwinder *walk = probe->walk;
	const struct ehprof_isa_info *abi = walk->scratch->abi;
	struct ehprof_regs *regs = &walk->regs;
	enum ehprof_stop_reason end = EHPROF_STOP_NONE;
	u64 ra = 0, flags = 0;

	if (place == IN_LIKELY_TRAMPOLINE)
		flags = EHPROF_FRAME_GUESSED;
	if (in_record) {
		if (fp - sp > MAX_FRAME_BYTES || fp & (abi->word_size - 1U))
			return EHPROF_STOP_NO_FRAME_POINTER;
		if (place == IN_LIKELY_RECORD ||
		    may_skip_callers(probe, sp, fp))
			flags = EHPROF_FRAME_MAY_SKIP;
		sp = fp;
		end = ehprof_read(walk, sp, abi->word_size, &fp);
	}
	if (in_record || in_trampoline || place == UNDER_FP)
		sp += abi->word_size;
	if (place == IN_LINK) {
		ra = regs->reg[abi->link];
	} else if (!end) {
		end = ehprof_read(walk, sp, abi->word_size, &ra);
		sp += abi->word_size;
	}
	if (end)
		return end;
	ra &= walk->scratch->pc_mask;
	if (!is_return_address(probe, ra, in_record) || probe->spill)
		return EHPROF_STOP_NO_FRAME_POINTER;

	*frame |= flags;
	regs->pc = ra;
	regs->flags = EHPROF_REGS_CALLER;
	regs->reg[abi->fp] = fp;
	regs->reg[abi->sp] = sp;
	if (!in_trampoline)
		regs->valid = 1U << abi->fp;
	/* On arm64 a record can lie anywhere in its frame: @sp is a floor. */
	if (regs->isa != EHPROF_ISA_ARM64)
		regs->valid |= 1U << abi->sp;
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason ehprof_step_generated(struct ehprof_unwinder *walk,
					      u64 *frame)
{
	const struct ehprof_isa_info *abi = walk->scratch->abi;
	u64 fp, sp = walk->regs.reg[abi->sp] & walk->scratch->word_mask;
	struct probe probe = { walk, EHPROF_STOP_NONE };
	enum place place = IN_RECORD;
	enum ehprof_stop_reason end;

	/* 32-bit ARM has no one layout for a frame record. */
	if (walk->regs.isa == EHPROF_ISA_ARM)
		return EHPROF_STOP_NO_FRAME_POINTER;
	if (ehprof_register(walk, abi->fp, &fp))
		return EHPROF_STOP_NO_REGISTER;
	if (!(walk->regs.flags & EHPROF_REGS_CALLER))
		place = walk->regs.isa == EHPROF_ISA_ARM64 ?
				arm64_leaf_place(&probe, fp) :
				x86_leaf_place(&probe, sp, fp);
	else if (walk->regs.isa == EHPROF_ISA_X86_64)
		place = x86_64_caller_place(&probe, sp, fp);
	end = place == UNCLEAR ? EHPROF_STOP_NO_FRAME_POINTER :
				 leave(&probe, place, sp, fp, frame);
	return probe.spill ? probe.spill : end;
}
