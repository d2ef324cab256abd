// SPDX-License-Identifier: GPL-2.0-or-later
/* The slow path: applies a whole row, to every register. */
#include "unwind_internal.h"

/* How often one unwind may move to a stack that lies lower in memory. */
#define MAX_STACK_SWITCHES 16
#define REGISTER_STEPS 6
/* No epilogue pops more than this. */
#define MAX_POPPED_BYTES 256
/* What a coroutine library leaves above its first frame, for alignment. */
#define MAX_ROOT_PADDING 64
#define MAX_ARGUMENTS (1 << 20)
/* Between argc and the first argument's text lies the auxiliary vector. */
#define MIN_AUXV_WORDS 32
#define MAX_VECTOR_BYTES (16 << 20)

/*
 * Where frame records float, a step out of JIT code leaves the stack pointer
 * unknown. But a caller's row says where its record lies in its frame.
 */
static bool has_floating_record(const struct ehprof_unwinder *unwinder)
{
	const struct ehprof_isa_info *isa = unwinder->scratch->isa;
	const struct ehprof_row *row = &unwinder->scratch->cfi.row;

	return isa->record_floats && row->cfa_reg == isa->sp &&
	       row->how[isa->fp] == EHPROF_AT_OFFSET &&
	       row->how[isa->link] == EHPROF_AT_OFFSET &&
	       (s64)row->value[isa->link] - row->value[isa->fp] ==
		       isa->word_size;
}

static enum ehprof_stop_reason find_cfa(struct ehprof_unwinder *unwinder,
					u64 *cfa)
{
	const struct ehprof_row *row = &unwinder->scratch->cfi.row;
	s64 offset = row->cfa_offset;
	enum ehprof_stop_reason stop;
	u64 base;

	if (row->cfa_is_expression)
		return ehprof_evaluate(unwinder, row->cfa_expression, NULL,
				       cfa);
	if (row->cfa_reg == EHPROF_NO_COLUMN)
		return EHPROF_STOP_BAD_INFO;
	stop = ehprof_register(unwinder, row->cfa_reg, &base);
	if (stop && has_floating_record(unwinder)) {
		stop = ehprof_register(unwinder, unwinder->scratch->isa->fp,
				       &base);
		offset = -(s64)row->value[unwinder->scratch->isa->fp];
	}
	if (!stop)
		*cfa = (base + (u64)offset) & unwinder->scratch->word_mask;
	return stop;
}

/*
 * Epilogues often leave a popped register's rule standing. Its slot is then
 * below the stack pointer, where only a red zone is safe from signals.
 */
static enum ehprof_stop_reason read_saved(struct ehprof_unwinder *unwinder,
					  unsigned int column, u64 address,
					  u64 *value)
{
	const struct ehprof_isa_info *isa = unwinder->scratch->isa;
	u64 below = unwinder->regs.reg[isa->sp] - address;

	if (unwinder->regs.flags & EHPROF_REGS_CALLER || column == isa->pc ||
	    column == isa->sp || !below || below > MAX_POPPED_BYTES)
		return ehprof_read(unwinder, address, isa->word_size, value);
	if (below <= isa->red_zone) {
		enum ehprof_stop_reason stop =
			ehprof_read(unwinder, address, isa->word_size, value);

		if (!stop || ehprof_stop_needs_stack_copy(stop))
			return stop;
	}
	return ehprof_register(unwinder, column, value);
}

static enum ehprof_stop_reason restore(struct ehprof_unwinder *unwinder,
				       unsigned int column, u64 cfa, u64 *value)
{
	const struct ehprof_scratch *scratch = unwinder->scratch;
	s32 operand = scratch->cfi.row.value[column];
	u64 address = (cfa + (u64)(s64)operand) & scratch->word_mask;

	switch (scratch->cfi.row.how[column]) {
	case EHPROF_AT_OFFSET:
		return read_saved(unwinder, column, address, value);
	case EHPROF_IS_OFFSET:
		*value = address;
		return EHPROF_STOP_NONE;
	case EHPROF_SAME:
		if (column == scratch->isa->pc)
			return EHPROF_STOP_BAD_INFO;
		return ehprof_register(unwinder, column, value);
	case EHPROF_IN_REGISTER:
		return ehprof_register(unwinder, (u32)operand, value);
	case EHPROF_IS_EXPRESSION:
		return ehprof_evaluate(unwinder, (u32)operand, &cfa, value);
	case EHPROF_AT_EXPRESSION:
		return ehprof_evaluate(unwinder, (u32)operand, &cfa, &address) ?:
			       ehprof_read(unwinder, address,
					   scratch->isa->word_size, value);
	default:
		return EHPROF_STOP_NO_REGISTER;
	}
}

static bool makes_progress(struct ehprof_unwinder *unwinder, u64 pc, u64 sp)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	const struct ehprof_row *row = &scratch->cfi.row;
	unsigned int sp_column = scratch->isa->sp;
	u64 old_sp = unwinder->regs.reg[sp_column] & scratch->word_mask;

	if (sp > old_sp)
		return true;
	if (sp == old_sp && pc == unwinder->regs.pc &&
	    unwinder->regs.flags & EHPROF_REGS_CALLER)
		return false;
	if (sp < old_sp && !scratch->cfi.signal_frame &&
	    !row->cfa_is_expression && row->cfa_reg == sp_column &&
	    row->how[sp_column] == EHPROF_SAME)
		return false;
	return ++scratch->stack_switches <= MAX_STACK_SWITCHES;
}

/* A register that cannot be found is an error only once a rule needs it. */
static enum ehprof_stop_reason restore_others(struct ehprof_unwinder *unwinder,
					      u64 cfa)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	const struct ehprof_cfi *cfi = &scratch->cfi;
	u32 wanted = cfi->row.touched & ~(1U << scratch->isa->sp);
	u32 found = 0, lost = 0;

	for (; wanted; wanted &= wanted - 1) {
		unsigned int column = ehprof_lowest_bit(wanted);
		enum ehprof_stop_reason stop;

		if (column == cfi->ra_column || !cfi->row.how[column])
			continue;
		unwinder->budget -= REGISTER_STEPS;
		stop = restore(unwinder, column, cfa,
			       &scratch->restored[column]);
		if (ehprof_stop_needs_stack_copy(stop))
			return stop;
		if (stop)
			lost |= 1U << column;
		else
			found |= 1U << column;
	}

	/* Nothing can fail from here on, so the registers may change. */
	unwinder->regs.valid = (unwinder->regs.valid | found) & ~lost;
	for (; found; found &= found - 1)
		unwinder->regs.reg[ehprof_lowest_bit(found)] =
			scratch->restored[ehprof_lowest_bit(found)];
	return EHPROF_STOP_NONE;
}

/* Whether argc and argv start at @sp, as they do when a process starts. */
static enum ehprof_stop_reason find_arguments(struct ehprof_unwinder *unwinder,
					      u64 sp)
{
	unsigned int word = unwinder->scratch->isa->word_size;
	u64 count = 0, first = 0, last = 0;
	enum ehprof_stop_reason stop;

	stop = ehprof_read(unwinder, sp, word, &count) ?:
		       ehprof_read(unwinder, sp + word, word, &first);
	if (stop)
		return stop;
	if (!count || count > MAX_ARGUMENTS || first - sp > MAX_VECTOR_BYTES ||
	    first - sp < (count + MIN_AUXV_WORDS) * word)
		return EHPROF_STOP_NO_MAPPING;
	stop = ehprof_read(unwinder, sp + (count + 1) * word, word, &last);
	return !stop && last ? EHPROF_STOP_NO_MAPPING : stop;
}

/*
 * A return address of 0 can mark a stack's first frame, but it is also what a
 * wrong rule most often reads. So the frame is outermost only if its rule
 * computes the 0, as clone's does, or if there is no room for a caller.
 */
static enum ehprof_stop_reason stop_at_zero(struct ehprof_unwinder *unwinder,
					    u64 cfa)
{
	const struct ehprof_scratch *scratch = unwinder->scratch;
	unsigned int how = scratch->cfi.row.how[scratch->cfi.ra_column];
	struct ehprof_memory_range above;
	enum ehprof_stop_reason stop;

	if (how == EHPROF_IS_EXPRESSION)
		return EHPROF_STOP_OUTERMOST;
	/* The range is the one that the return address was just read from. */
	if (how == EHPROF_AT_OFFSET &&
	    scratch->range.end - cfa <= MAX_ROOT_PADDING) {
		/* A stack copy's range can end before the stack itself does. */
		stop = unwinder->ops->find_memory(unwinder, scratch->range.end,
						  &above);
		return stop == EHPROF_STOP_COPY_SHORT ? stop :
							EHPROF_STOP_OUTERMOST;
	}
	if (scratch->isa->link == EHPROF_NO_COLUMN)
		return EHPROF_STOP_NO_MAPPING;

	/* On arm64, musl's _start clears the link register and jumps to C. */
	stop = find_arguments(unwinder, cfa);
	if (ehprof_stop_needs_stack_copy(stop))
		return stop;
	return stop ? EHPROF_STOP_NO_MAPPING : EHPROF_STOP_OUTERMOST;
}

enum ehprof_stop_reason ehprof_step_by_row(struct ehprof_unwinder *unwinder)
{
	const struct ehprof_scratch *scratch = unwinder->scratch;
	const struct ehprof_isa_info *isa = scratch->isa;
	const struct ehprof_cfi *cfi = &scratch->cfi;
	struct ehprof_regs *regs = &unwinder->regs;
	u64 cfa = 0, ra = 0, sp;
	enum ehprof_stop_reason stop;

	stop = find_cfa(unwinder, &cfa) ?:
		       restore(unwinder, cfi->ra_column, cfa, &ra);
	sp = cfa;
	if (!stop && cfi->row.how[isa->sp] > EHPROF_UNDEFINED)
		stop = restore(unwinder, isa->sp, cfa, &sp);
	if (stop)
		return stop;
	if (!(ra & scratch->pc_mask) && !cfi->signal_frame)
		return stop_at_zero(unwinder, cfa);
	if (!makes_progress(unwinder, ra & scratch->pc_mask, sp))
		return EHPROF_STOP_NO_PROGRESS;
	stop = restore_others(unwinder, cfa);
	if (stop)
		return stop;

	regs->pc = ra & scratch->pc_mask;
	regs->reg[isa->sp] = sp;
	regs->valid |= 1U << isa->sp;
	regs->flags = cfi->signal_frame ? 0 : EHPROF_REGS_CALLER;
	if (ra & isa->mode_bit)
		regs->flags |= EHPROF_REGS_ISA_MODE;
	/* The call overwrote the link register, unless it used another one. */
	if (isa->link != EHPROF_NO_COLUMN &&
	    (cfi->ra_column == isa->link ||
	     (cfi->ra_column == isa->pc && !cfi->signal_frame)))
		regs->valid &= ~(1U << isa->link);
	return EHPROF_STOP_NONE;
}
