// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The frame loop. The fast path follows only the pc and the stack and frame
 * pointers, which is enough for most stacks. When a frame needs more, or a stack
 * copy, a second pass starts over and keeps every register up to date. It takes
 * each run of plain frames as one row, and any other frame by the slow path.
 */
#include "frame_pointer.h"

/* The steps of a frame: on the slow path, and in the second pass's runs. */
#define SLOW_STEPS 20
#define TRACKED_STEPS (sizeof(long) == 8 ? 7 : 11)
/* In the first pass. A 32-bit CPU needs two words for a frame. */
#define PLAIN_STEPS (sizeof(long) == 8 ? 1 : 2)
/* Those of finding the mapping and the rule with which a run starts. */
#define RUN_STEPS 6

size_t ehprof_scratch_size(void)
{
	return sizeof(struct ehprof_scratch);
}

static bool is_leaf(const struct ehprof_unwinder *unwinder)
{
	return !(unwinder->regs.flags & EHPROF_REGS_CALLER);
}

/*
 * An address inside the instruction that the frame is at. A return address lies
 * after its call, and so in the next function if that call never returns.
 */
static u64 frame_address(const struct ehprof_unwinder *unwinder)
{
	return unwinder->regs.pc - !is_leaf(unwinder);
}

static enum ehprof_stop_reason stop_of_rule(const struct ehprof_rule *rule,
					    bool leaf)
{
	if (rule->kind == EHPROF_RULE_NO_INFO ||
	    (leaf && rule->call_sites_only))
		return EHPROF_STOP_NO_INFO;
	return rule->kind == EHPROF_RULE_OUTERMOST ? EHPROF_STOP_OUTERMOST :
						     EHPROF_STOP_NONE;
}

static __always_inline enum ehprof_stop_reason
rule_at(struct ehprof_unwinder *unwinder, void *dso, u64 frame, bool leaf,
	const struct ehprof_rule **rule)
{
	struct ehprof_rule *sets = ehprof_cache_sets(unwinder->cache, frame);
	struct ehprof_rule *set = ehprof_cache_set(sets, (u32)frame);
	enum ehprof_stop_reason stop = EHPROF_STOP_NONE;

	unwinder->scratch->fast.sets = sets;
	if (ehprof_rarely(set[0].frame != frame && set[1].frame != frame))
		stop = ehprof_rule_add(unwinder, dso, frame, leaf);
	*rule = set[0].frame == frame ? &set[0] : &set[1];
	return stop;
}

static enum ehprof_stop_reason step_in_dso(struct ehprof_unwinder *unwinder,
					   void *dso, u64 *frame)
{
	const struct ehprof_rule *rule;
	bool leaf = is_leaf(unwinder);
	enum ehprof_stop_reason stop;

	stop = rule_at(unwinder, dso, *frame, leaf, &rule);
	if (!stop)
		stop = stop_of_rule(rule, leaf);
	if (!stop)
		stop = ehprof_rule_expand(unwinder, dso, rule);
	if (stop)
		return stop;
	/* No call precedes a signal trampoline, so its own address names it. */
	if (unwinder->scratch->cfi.signal_frame && !leaf)
		++*frame;
	return ehprof_step_by_row(unwinder);
}

/* Writes one frame and moves every register on to its caller. */
static ehprof_noinline enum ehprof_stop_reason
step_slowly(struct ehprof_unwinder *unwinder)
{
	u64 frame = frame_address(unwinder);
	const struct ehprof_exec_mapping *mapping;
	enum ehprof_stop_reason stop;

	unwinder->budget -= SLOW_STEPS;
	stop = ehprof_exec_mapping_at(unwinder, frame, &mapping);
	if (stop == EHPROF_STOP_NO_MAPPING && unwinder->nr_frames)
		return stop;
	if (!stop) {
		frame += mapping->bias;
		stop = mapping->dso ?
			       step_in_dso(unwinder, mapping->dso, &frame) :
			       ehprof_frame_pointer_step(unwinder, &frame);
	} else if (unwinder->nr_frames || frame >= EHPROF_FRAME_GUESSED) {
		/* Its top bits would read as flags, or as a place in a DSO. */
		return stop;
	}
	if (!ehprof_stop_needs_stack_copy(stop))
		unwinder->frames[unwinder->nr_frames++] = frame;
	return stop;
}

static __always_inline bool in_register(const struct ehprof_unwinder *unwinder,
					unsigned int column,
					unsigned long *value)
{
	if (column >= EHPROF_NR_REGS || !(unwinder->regs.valid >> column & 1))
		return false;
	*value = (unsigned long)(unwinder->regs.reg[column] &
				 unwinder->scratch->word_mask);
	return true;
}

static __always_inline long cfa_of(const struct ehprof_rule *rule, long slot,
				   long word)
{
	return EHPROF_CALLS_PUSH ? slot + word : slot - rule->ra_slot * word;
}

/* The offset of the return address in a frame that fp holds, or EHPROF_FAR. */
static __always_inline unsigned long
slot_by_fp(struct ehprof_unwinder *unwinder, const struct ehprof_rule *rule,
	   unsigned long sp, unsigned int word)
{
	const struct ehprof_scratch *scratch = unwinder->scratch;
	const struct ehprof_fast_state *state = &scratch->fast;
	unsigned long bias = ehprof_range_bias(&scratch->range), fp, offset;

	if (rule->kind != EHPROF_RULE_FROM_FP)
		return EHPROF_FAR;
	/* Below the stack pointer, a popped fp is for the slow path to judge. */
	if (!state->fp_slot ? !in_register(unwinder, scratch->isa->fp, &fp) :
			      state->fp_slot - state->stack >= state->span ||
				      !ehprof_try_load(unwinder, state->fp_slot,
						       bias, word, &fp))
		return EHPROF_FAR;
	/* Read anew, the rule's offset needs no register in the loop. */
	offset = fp - state->stack - EHPROF_FAR +
		 (unsigned long)*(const volatile s32 *)&rule->ra_offset;
	if (offset >= state->span || offset & (word - 1) ||
	    cfa_of(rule, (long)offset, word) <= (long)sp)
		return EHPROF_FAR;
	return offset;
}

static __always_inline void note_slots(struct ehprof_scratch *scratch,
				       const struct ehprof_rule *rule,
				       unsigned long ra_address, long word)
{
	const s8 *slot = rule->slot;
	u32 left;

	scratch->fast.saved |= rule->saved;
	scratch->restored[ehprof_ra_column(scratch->isa)] = ra_address;
	for (left = rule->saved; left; left &= left - 1)
		scratch->restored[ehprof_lowest_bit(left)] =
			ra_address + (unsigned long)(*slot++ * word);
}

/*
 * Writes frames while their rules are plain and cached, and they stay in one
 * mapping. It makes no call, so that all it needs can stay in registers.
 */
static __always_inline void follow(struct ehprof_unwinder *unwinder,
				   const unsigned int word, const bool tracks)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	struct ehprof_fast_state *state = &scratch->fast;
	const struct ehprof_exec_mapping *mapping = state->mapping;
	unsigned long pc_mask =
		EHPROF_CALLS_PUSH ? ~0UL : (unsigned long)scratch->pc_mask;
	unsigned long start = (unsigned long)mapping->start + 1;
	unsigned long size = (unsigned long)(mapping->end - mapping->start);
	unsigned long stack = state->stack, span = state->span, sp = state->sp;
	unsigned long bias = ehprof_range_bias(&scratch->range);
	u64 first_frame = mapping->start + mapping->bias, *out = state->out;
	struct ehprof_rule *sets = state->sets;
	/* Meanwhile the return address counts from @start, which saves a step. */
	unsigned long ra = state->return_address -= start;

	do {
		u64 frame = *out = first_frame + ra;
		const struct ehprof_rule *rule =
			ehprof_cache_set(sets, (u32)frame);
		unsigned long slot;

		if (ehprof_rarely(rule->frame != frame) &&
		    (++rule)->frame != frame)
			break;
		slot = sp + (unsigned long)(long)rule->ra_offset;
		if (ehprof_rarely(slot >= span))
			slot = slot_by_fp(unwinder, rule, sp, word);
		if (slot >= span || (tracks && ehprof_is_partial(rule)) ||
		    !ehprof_try_load(unwinder, stack + slot, bias, word, &ra))
			break;
		state->return_address = ra = (ra & pc_mask) - start;
		/* A place below the stack is one that fp is never loaded from. */
		if (rule->fp_slot)
			state->fp_slot =
				ehprof_is_partial(rule) ?
					stack - 1 :
					stack + slot +
						(unsigned long)(rule->fp_slot *
								(long)word);
		if (tracks)
			note_slots(scratch, rule, stack + slot, word);
		sp = (unsigned long)cfa_of(rule, (long)slot, word);
	} while (!ehprof_rarely(++out == state->limit) &&
		 !ehprof_rarely(ra >= size));
	state->return_address += start;
	state->sp = sp;
	state->out = out;
}

/* On its own, the loop has all the CPU's registers to itself. */
static ehprof_noinline void follow_words(struct ehprof_unwinder *unwinder)
{
	follow(unwinder, sizeof(long), false);
}

/* Where there is a link register, most innermost frames have saved nothing. */
static __always_inline void leave_by_link(struct ehprof_unwinder *unwinder,
					  const struct ehprof_rule *rule)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	struct ehprof_fast_state *state = &scratch->fast;
	unsigned long link;

	if (rule->cfa_reg != scratch->isa->sp || ehprof_ra_offset(rule) < 0 ||
	    rule->fp_slot || !in_register(unwinder, scratch->isa->link, &link))
		return;
	state->sp = (unsigned long)ehprof_ra_offset(rule);
	state->return_address = link & (unsigned long)scratch->pc_mask;
	*state->out++ = rule->frame;
}

static __always_inline bool start_quickly(struct ehprof_unwinder *unwinder,
					  unsigned int word)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	struct ehprof_fast_state *state = &scratch->fast;
	u64 bytes;

	if (unwinder->max_frames - unwinder->nr_frames < 2 ||
	    word > sizeof(long) ||
	    !in_register(unwinder, scratch->isa->sp, &state->stack) ||
	    state->stack & (word - 1) ||
	    ehprof_range_at(unwinder, state->stack))
		return false;
	bytes = scratch->range.end - state->stack;
	bytes = bytes < EHPROF_NEAR ? bytes : EHPROF_NEAR;
	state->span = bytes < word ? 0 : (unsigned long)bytes - word + 1;
	state->return_address = (unsigned long)frame_address(unwinder) + 1;
	state->out = unwinder->frames + unwinder->nr_frames;
	state->limit = unwinder->frames + unwinder->max_frames;
	state->fp_slot = state->sp = 0;
	state->saved = 0;
	return true;
}

/*
 * Advances the frames, but not the registers. Returns why the unwind stops, or
 * EHPROF_STOP_NONE to leave a frame, whatever is wrong with it, to the slow path.
 */
static __always_inline enum ehprof_stop_reason
step_quickly(struct ehprof_unwinder *unwinder, const unsigned int word,
	     const bool tracks)
{
	struct ehprof_fast_state *state = &unwinder->scratch->fast;
	/* The first pass leaves the second the means to follow it. */
	const s32 floor = tracks ? 0 : unwinder->budget >> 1;
	enum ehprof_stop_reason stop = EHPROF_STOP_NONE;
	bool leaf = is_leaf(unwinder);

	if (!start_quickly(unwinder, word))
		return EHPROF_STOP_NONE;
	/* Only the slow path can tell what a return address of 0 means. */
	for (; state->return_address && unwinder->budget > floor;
	     leaf = false) {
		u64 address = state->return_address - 1, *first = state->out;
		const struct ehprof_rule *rule;

		if (tracks &&
		    state->limit - first > unwinder->budget / TRACKED_STEPS)
			state->limit = first + unwinder->budget / TRACKED_STEPS;
		if (first == state->limit) {
			stop = tracks ? EHPROF_STOP_NONE : EHPROF_STOP_TOO_DEEP;
			break;
		}
		if (ehprof_exec_mapping_at(unwinder, address,
					   &state->mapping) ||
		    !state->mapping->dso ||
		    rule_at(unwinder, state->mapping->dso,
			    address + state->mapping->bias, leaf, &rule))
			break;
		stop = stop_of_rule(rule, leaf);
		if (stop)
			*state->out++ = rule->frame;
		else if (!EHPROF_CALLS_PUSH && leaf &&
			 rule->kind == EHPROF_RULE_IN_LINK)
			leave_by_link(unwinder, rule);
		else if (!tracks && word == sizeof(long))
			follow_words(unwinder);
		else
			follow(unwinder, word, tracks);
		unwinder->budget -=
			RUN_STEPS +
			(s32)(state->out - first) *
				(tracks ? TRACKED_STEPS : PLAIN_STEPS);
		if (stop || state->out == first)
			break;
	}
	unwinder->nr_frames = (u32)(state->out - unwinder->frames);
	return stop;
}

/* The second pass's fast path, which then brings the registers up to where it is. */
static ehprof_noinline enum ehprof_stop_reason
step_over_run(struct ehprof_unwinder *unwinder)
{
	struct ehprof_scratch *scratch = unwinder->scratch;
	struct ehprof_fast_state *state = &scratch->fast;
	const struct ehprof_isa_info *isa = scratch->isa;
	u32 known = unwinder->nr_frames;
	enum ehprof_stop_reason stop =
		step_quickly(unwinder, isa->word_size, true);

	if (stop || unwinder->nr_frames == known)
		return stop;
	scratch->restored[isa->fp] = state->fp_slot;
	state->saved |= (u32) !!state->fp_slot << isa->fp |
			1U << ehprof_ra_column(isa);
	ehprof_row_of_slots(unwinder, state->saved,
			    (u64)state->stack + state->sp);
	unwinder->budget -= SLOW_STEPS;
	stop = ehprof_step_by_row(unwinder);
	if (ehprof_stop_needs_stack_copy(stop))
		unwinder->nr_frames = known;
	return stop;
}

static bool begin(struct ehprof_unwinder *unwinder)
{
	struct ehprof_scratch *scratch = unwinder->scratch;

	scratch->isa = ehprof_isa_info(unwinder->regs.isa);
	if (!scratch->isa)
		return false;
	scratch->word_mask = scratch->isa->word_size == 8 ? ~0ULL : 0xffffffff;
	scratch->pc_mask = scratch->word_mask & ~(u64)scratch->isa->mode_bit;
	if (scratch->isa->signs_addresses)
		scratch->pc_mask &= ~unwinder->regs.pointer_mask;
	scratch->stack_switches = 0;
	scratch->gap_lookups = 0;
	scratch->range.start = scratch->range.end = 0;
	scratch->nr_mappings = scratch->nr_ranges = 0;
	scratch->faulted = 0;
	scratch->has_cfi = false;
	return true;
}

enum ehprof_stop_reason ehprof_unwind(struct ehprof_unwinder *unwinder)
{
	u32 known = unwinder->nr_frames;
	enum ehprof_stop_reason stop;

	if (!begin(unwinder))
		return EHPROF_STOP_NO_USER_STACK;
	stop = step_quickly(unwinder, unwinder->scratch->isa->word_size, false);
	if (!stop)
		unwinder->nr_frames = known;
	while (!stop) {
		if (unwinder->nr_frames >= unwinder->max_frames)
			return EHPROF_STOP_TOO_DEEP;
		if (unwinder->budget <= 0)
			return EHPROF_STOP_BUDGET;
		stop = step_slowly(unwinder);
		if (!stop && !is_leaf(unwinder))
			stop = step_over_run(unwinder);
	}
	return stop;
}
