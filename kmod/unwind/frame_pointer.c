// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Steps out of JIT code, which has no unwind data, by its frame pointer.
 * Following a pointer that the code has not set up would skip callers silently,
 * so this looks for evidence in the code and on the stack. Where that is
 * unclear, it stops or flags the frame.
 */
#include "frame_pointer.h"

#define PROLOGUE_BYTES 24
/* The most that a frame, and an unwind, spend on ruling out skipped callers. */
#define MAX_GAP_WORDS 128
#define MAX_GAP_LOOKUPS 24
#define LOWEST_CODE 4096

bool ehprof_frame_pointer_is_set(struct probe *probe, u64 start, u64 limit)
{
	struct ehprof_unwinder *unwinder = probe->unwinder;
	const struct ehprof_frame_pointer_ops *ops =
		unwinder->scratch->isa->frame_pointer;
	u64 code;

	if (limit - start > PROLOGUE_BYTES)
		limit = start + PROLOGUE_BYTES;
	for (; start != limit && peek(probe, start, 4, &code); start++)
		if (!(start & (ops->alignment - 1U)) &&
		    ops->sets_fp(unwinder, code))
			return true;
	return false;
}

/*
 * Code that leaves the frame pointer alone leads to a compiled caller's record,
 * whose return address follows a call to that caller.
 */
static bool is_return_address(struct probe *probe, u64 ra, bool from_record)
{
	const struct ehprof_exec_mapping *mapping = mapping_at(probe, ra - 1);
	const struct ehprof_isa_info *isa = probe->unwinder->scratch->isa;
	u64 before, entry;

	if (!mapping)
		return false;
	if (!mapping->dso ||
	    !peek(probe, ra - EHPROF_CALL_BYTES, EHPROF_CALL_BYTES, &before))
		return true;
	if (!isa->ends_in_call(before))
		return false;
	entry = isa->frame_pointer->call_target(probe->unwinder, ra, before);
	return !from_record || entry < mapping->start ||
	       entry >= mapping->end ||
	       !ehprof_frame_pointer_is_set(probe, entry,
					    entry + PROLOGUE_BYTES);
}

static bool may_be_return_address(struct probe *probe, u64 value)
{
	struct ehprof_unwinder *unwinder = probe->unwinder;
	const struct ehprof_memory_range *stack = &unwinder->scratch->range;
	u64 before;

	value &= unwinder->scratch->pc_mask;
	if (value < LOWEST_CODE || value >> 56 ||
	    value - stack->start < stack->end - stack->start)
		return false;
	if (unwinder->scratch->gap_lookups == MAX_GAP_LOOKUPS)
		return true;
	unwinder->scratch->gap_lookups++;
	if (!mapping_at(probe, value - 1))
		return false;
	return !peek(probe, value - EHPROF_CALL_BYTES, EHPROF_CALL_BYTES,
		     &before) ||
	       unwinder->scratch->isa->ends_in_call(before);
}

/*
 * If the record at @fp is an outer function's, then the return addresses of
 * the frames in between lie below it. One that is found there may instead be
 * left over from a call that has returned.
 */
static bool may_skip_callers(struct probe *probe, u64 sp, u64 fp)
{
	unsigned int word = probe->unwinder->scratch->isa->word_size;
	u64 value;

	if (fp - sp > (u64)MAX_GAP_WORDS * word)
		return true;
	for (; sp < fp; sp += word)
		if (!peek(probe, sp, word, &value) ||
		    may_be_return_address(probe, value))
			return true;
	return false;
}

static enum ehprof_stop_reason leave(struct probe *probe, enum place place,
				     u64 sp, u64 fp, u64 *frame)
{
	bool in_record = place == IN_RECORD || place == IN_LIKELY_RECORD;
	bool in_trampoline = place == IN_TRAMPOLINE ||
			     place == IN_LIKELY_TRAMPOLINE;
	struct ehprof_unwinder *unwinder = probe->unwinder;
	const struct ehprof_isa_info *isa = unwinder->scratch->isa;
	struct ehprof_regs *regs = &unwinder->regs;
	enum ehprof_stop_reason stop = EHPROF_STOP_NONE;
	u64 ra = 0, flags = 0;

	if (place == IN_LIKELY_TRAMPOLINE)
		flags = EHPROF_FRAME_GUESSED;
	if (in_record) {
		if (fp - sp > MAX_FRAME_BYTES || fp & (isa->word_size - 1U))
			return EHPROF_STOP_NO_FRAME_POINTER;
		if (place == IN_LIKELY_RECORD ||
		    may_skip_callers(probe, sp, fp))
			flags = EHPROF_FRAME_MAY_SKIP;
		sp = fp;
		stop = ehprof_read(unwinder, sp, isa->word_size, &fp);
	}
	if (in_record || in_trampoline || place == UNDER_FP)
		sp += isa->word_size;
	if (place == IN_LINK) {
		ra = regs->reg[isa->link];
	} else if (!stop) {
		stop = ehprof_read(unwinder, sp, isa->word_size, &ra);
		sp += isa->word_size;
	}
	if (stop)
		return stop;
	ra &= unwinder->scratch->pc_mask;
	if (!is_return_address(probe, ra, in_record) || probe->copy_reason)
		return EHPROF_STOP_NO_FRAME_POINTER;

	*frame |= flags;
	regs->pc = ra;
	regs->flags = EHPROF_REGS_CALLER;
	regs->reg[isa->fp] = fp;
	regs->reg[isa->sp] = sp;
	if (!in_trampoline)
		regs->valid = 1U << isa->fp;
	/* If a record can lie anywhere in its frame, @sp is only a floor. */
	if (!isa->record_floats)
		regs->valid |= 1U << isa->sp;
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason
ehprof_frame_pointer_step(struct ehprof_unwinder *unwinder, u64 *frame)
{
	const struct ehprof_isa_info *isa = unwinder->scratch->isa;
	u64 fp, sp = unwinder->regs.reg[isa->sp] & unwinder->scratch->word_mask;
	struct probe probe = { .unwinder = unwinder };
	enum place place = IN_RECORD;
	enum ehprof_stop_reason stop;

	if (!isa->frame_pointer)
		return EHPROF_STOP_NO_FRAME_POINTER;
	if (ehprof_register(unwinder, isa->fp, &fp))
		return EHPROF_STOP_NO_REGISTER;
	if (!(unwinder->regs.flags & EHPROF_REGS_CALLER))
		place = isa->frame_pointer->leaf_place(&probe, sp, fp);
	else if (isa->frame_pointer->caller_place)
		place = isa->frame_pointer->caller_place(&probe, sp, fp);
	stop = place == UNCLEAR ? EHPROF_STOP_NO_FRAME_POINTER :
				  leave(&probe, place, sp, fp, frame);
	return probe.copy_reason ? probe.copy_reason : stop;
}
