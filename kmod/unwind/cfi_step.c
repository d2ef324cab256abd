// SPDX-License-Identifier: GPL-2.0-or-later
/* The slow path: applies a whole row, to every register. */
#include "unwind_internal.h"

/* How often one walk may move to a stack that lies lower in memory. */
#define MAX_STACK_SWITCHES 16
/* No epilogue pops more than this. */
#define MAX_POPPED_BYTES 256
#define X86_64_RED_ZONE 128
/* What a coroutine library leaves above its first frame, for alignment. */
#define MAX_ROOT_PADDING 64
#define MAX_ARGUMENTS (1 << 20)
/* Between argc and the first argument's text lies the auxiliary vector. */
#define MIN_AUXV_WORDS 32
#define MAX_VECTOR_BYTES (16 << 20)

/*
 * Generated code leaves arm64's stack pointer unknown, but a caller with a
 * frame record says where that record lies in its frame.
 */
static bool has_arm64_record(const struct ehprof_unwinder *walk)
{
	const struct ehprof_row *row = &walk->scratch->cfi.row;

	return walk->regs.isa == EHPROF_ISA_ARM64 && row->cfa_reg == 31 &&
	       row->how[29] == EHPROF_AT_OFFSET &&
	       row->how[30] == EHPROF_AT_OFFSET &&
	       (s64)row->value[30] - row->value[29] == 8;
}

static enum ehprof_stop_reason find_cfa(struct ehprof_unwinder *walk, u64 *cfa)
{
	const struct ehprof_row *row = &walk->scratch->cfi.row;
	s64 offset = row->cfa_offset;
	enum ehprof_stop_reason end;
	u64 base;

	if (row->cfa_is_expression)
		return ehprof_evaluate(walk, row->cfa_expression, NULL, cfa);
	if (row->cfa_reg == EHPROF_NO_COLUMN)
		return EHPROF_STOP_BAD_INFO;
	end = ehprof_register(walk, row->cfa_reg, &base);
	if (end && has_arm64_record(walk)) {
		end = ehprof_register(walk, 29, &base);
		offset = -(s64)row->value[29];
	}
	if (!end)
		*cfa = (base + (u64)offset) & walk->scratch->word_mask;
	return end;
}

/*
 * Epilogues often leave a popped register's rule standing. Its slot is then
 * below the stack pointer, where only x86-64's red zone is safe from signals.
 */
static enum ehprof_stop_reason read_saved(struct ehprof_unwinder *walk,
					  unsigned int column, u64 address,
					  u64 *value)
{
	const struct ehprof_isa_info *abi = walk->scratch->abi;
	u64 below = walk->regs.reg[abi->sp] - address;

	if (walk->regs.flags & EHPROF_REGS_CALLER || column == abi->pc ||
	    column == abi->sp || !below || below > MAX_POPPED_BYTES)
		return ehprof_read(walk, address, abi->word_size, value);
	if (walk->regs.isa == EHPROF_ISA_X86_64 && below <= X86_64_RED_ZONE) {
		enum ehprof_stop_reason end =
			ehprof_read(walk, address, 8, value);

		if (!end || ehprof_stop_needs_stack_copy(end))
			return end;
	}
	return ehprof_register(walk, column, value);
}

static enum ehprof_stop_reason restore(struct ehprof_unwinder *walk,
				       unsigned int column, u64 cfa, u64 *value)
{
	const struct ehprof_scratch *scratch = walk->scratch;
	s32 operand = scratch->cfi.row.value[column];
	u64 address = (cfa + (u64)(s64)operand) & scratch->word_mask;
	enum ehprof_stop_reason end;

	switch (scratch->cfi.row.how[column]) {
	case EHPROF_AT_OFFSET:
		return read_saved(walk, column, address, value);
	case EHPROF_IS_OFFSET:
		*value = address;
		return EHPROF_STOP_NONE;
	case EHPROF_SAME:
		if (column == scratch->abi->pc)
			return EHPROF_STOP_BAD_INFO;
		return ehprof_register(walk, column, value);
	case EHPROF_IN_REGISTER:
		return ehprof_register(walk, (u32)operand, value);
	case EHPROF_IS_EXPRESSION:
		return ehprof_evaluate(walk, (u32)operand, &cfa, value);
	case EHPROF_AT_EXPRESSION:
		end = ehprof_evaluate(walk, (u32)operand, &cfa, &address);
		if (end)
			return end;
		return ehprof_read(walk, address, scratch->abi->word_size,
				   value);
	default:
		return EHPROF_STOP_NO_REGISTER;
	}
}

static bool makes_progress(struct ehprof_unwinder *walk, u64 pc, u64 sp)
{
	struct ehprof_scratch *scratch = walk->scratch;
	const struct ehprof_row *row = &scratch->cfi.row;
	unsigned int sp_column = scratch->abi->sp;
	u64 old_sp = walk->regs.reg[sp_column] & scratch->word_mask;

	if (sp > old_sp)
		return true;
	if (sp == old_sp && pc == walk->regs.pc &&
	    walk->regs.flags & EHPROF_REGS_CALLER)
		return false;
	if (sp < old_sp && !scratch->cfi.signal_frame &&
	    !row->cfa_is_expression && row->cfa_reg == sp_column &&
	    row->how[sp_column] == EHPROF_SAME)
		return false;
	return ++scratch->stack_switches <= MAX_STACK_SWITCHES;
}

/* A register that cannot be found is an error only once a rule needs it. */
static enum ehprof_stop_reason restore_others(struct ehprof_unwinder *walk,
					      u64 cfa)
{
	struct ehprof_scratch *scratch = walk->scratch;
	const struct ehprof_cfi *cfi = &scratch->cfi;
	u32 wanted = cfi->row.touched & ~(1U << scratch->abi->sp);
	u32 found = 0, lost = 0;

	for (; wanted; wanted &= wanted - 1) {
		unsigned int column = ehprof_lowest_bit(wanted);
		enum ehprof_stop_reason end;

		if (column == cfi->ra_column || !cfi->row.how[column])
			continue;
		end = restore(walk, column, cfa, &scratch->restored[column]);
		if (ehprof_stop_needs_stack_copy(end))
			return end;
		if (end)
			lost |= 1U << column;
		else
			found |= 1U << column;
	}

	/* Nothing can fail from here on, so the registers may change. */
	walk->regs.valid = (walk->regs.valid | found) & ~lost;
	for (; found; found &= found - 1)
		walk->regs.reg[ehprof_lowest_bit(found)] =
			scratch->restored[ehprof_lowest_bit(found)];
	return EHPROF_STOP_NONE;
}

/* Whether argc and argv start at @sp, as they do when a process starts. */
static enum ehprof_stop_reason find_arguments(struct ehprof_unwinder *walk,
					      u64 sp)
{
	unsigned int word = walk->scratch->abi->word_size;
	u64 count = 0, first = 0, last = 0;
	enum ehprof_stop_reason end;

	end = ehprof_read(walk, sp, word, &count);
	if (!end)
		end = ehprof_read(walk, sp + word, word, &first);
	if (end)
		return end;
	if (!count || count > MAX_ARGUMENTS || first - sp > MAX_VECTOR_BYTES ||
	    first - sp < (count + MIN_AUXV_WORDS) * word)
		return EHPROF_STOP_NO_MAPPING;
	end = ehprof_read(walk, sp + (count + 1) * word, word, &last);
	return !end && last ? EHPROF_STOP_NO_MAPPING : end;
}

/* A spill's window can end where the copy does, with more of the stack above. */
static enum ehprof_stop_reason end_at_window_end(struct ehprof_unwinder *walk)
{
	struct ehprof_memory_range above;
	enum ehprof_stop_reason end =
		walk->ops->find_memory(walk, walk->scratch->window.end, &above);

	return end == EHPROF_STOP_COPY_SHORT ? end : EHPROF_STOP_OUTERMOST;
}

/*
 * A return address of 0 can mark a stack's first frame, but it is also what a
 * wrong rule most often reads. So the frame is outermost only if its rule
 * computes the 0, as clone's does, or if there is no room for a caller.
 */
static enum ehprof_stop_reason end_at_zero(struct ehprof_unwinder *walk,
					   u64 cfa)
{
	const struct ehprof_scratch *scratch = walk->scratch;
	unsigned int how = scratch->cfi.row.how[scratch->cfi.ra_column];
	enum ehprof_stop_reason end;

	if (how == EHPROF_IS_EXPRESSION)
		return EHPROF_STOP_OUTERMOST;
	/* The window is the one that the return address was just read from. */
	if (how == EHPROF_AT_OFFSET &&
	    scratch->window.end - cfa <= MAX_ROOT_PADDING)
		return end_at_window_end(walk);
	if (scratch->abi->link == EHPROF_NO_COLUMN)
		return EHPROF_STOP_NO_MAPPING;

	/* On arm64, musl's _start clears the link register and jumps to C. */
	end = find_arguments(walk, cfa);
	if (!end)
		return EHPROF_STOP_OUTERMOST;
	return ehprof_stop_needs_stack_copy(end) ? end : EHPROF_STOP_NO_MAPPING;
}

enum ehprof_stop_reason ehprof_step_by_row(struct ehprof_unwinder *walk)
{
	const struct ehprof_scratch *scratch = walk->scratch;
	const struct ehprof_isa_info *abi = scratch->abi;
	const struct ehprof_cfi *cfi = &scratch->cfi;
	struct ehprof_regs *regs = &walk->regs;
	u64 cfa = 0, ra = 0, sp;
	enum ehprof_stop_reason end;

	end = find_cfa(walk, &cfa);
	if (!end)
		end = restore(walk, cfi->ra_column, cfa, &ra);
	sp = cfa;
	if (!end && cfi->row.how[abi->sp] > EHPROF_UNDEFINED)
		end = restore(walk, abi->sp, cfa, &sp);
	if (end)
		return end;
	if (!(ra & scratch->pc_mask) && !cfi->signal_frame)
		return end_at_zero(walk, cfa);
	if (!makes_progress(walk, ra & scratch->pc_mask, sp))
		return EHPROF_STOP_NO_PROGRESS;
	end = restore_others(walk, cfa);
	if (end)
		return end;

	regs->pc = ra & scratch->pc_mask;
	regs->reg[abi->sp] = sp;
	regs->valid |= 1U << abi->sp;
	regs->flags = cfi->signal_frame ? 0 : EHPROF_REGS_CALLER;
	if (regs->isa == EHPROF_ISA_ARM && ra & 1)
		regs->flags |= EHPROF_REGS_THUMB;
	/* The call overwrote the caller's link register. */
	if (abi->link != EHPROF_NO_COLUMN &&
	    (cfi->ra_column == abi->link || !cfi->signal_frame))
		regs->valid &= ~(1U << abi->link);
	return EHPROF_STOP_NONE;
}
