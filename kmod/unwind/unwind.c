// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The frame loop, at two speeds. The fast path follows only the pc and the
 * stack and frame pointers, and leaves the unwinder's registers where they were.
 * When a frame needs more, or a stack copy, the slow path brings every register
 * up to it from there. So no frame is visited more than twice.
 */
#include "frame_pointer.h"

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

static enum ehprof_stop_reason step_in_dso(struct ehprof_unwinder *unwinder,
					   void *dso, u64 *frame)
{
	const struct ehprof_rule *rule;
	bool leaf = is_leaf(unwinder);
	enum ehprof_stop_reason stop;

	stop = ehprof_rule_at(unwinder, dso, *frame, leaf, &rule);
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
static enum ehprof_stop_reason step_slowly(struct ehprof_unwinder *unwinder)
{
	u64 frame = frame_address(unwinder);
	const struct ehprof_exec_mapping *mapping;
	enum ehprof_stop_reason stop;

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

/* The stack's range, in the form that costs the fast path least. */
struct stack_bounds {
	unsigned long start, span, bias;
};

static __always_inline void set_bounds(struct stack_bounds *bounds,
				       const struct ehprof_memory_range *range,
				       unsigned int word)
{
	u64 size = range->end - range->start;

	bounds->start = (unsigned long)range->start;
	bounds->span = size < word ? 0 : (unsigned long)(size - word + 1);
	bounds->bias = ehprof_range_bias(range);
}

static __always_inline bool load_stack(struct ehprof_unwinder *unwinder,
				       struct stack_bounds *bounds,
				       unsigned long address, unsigned int word,
				       unsigned long *out)
{
	u64 value;

	if (ehprof_rarely(address - bounds->start >= bounds->span)) {
		u64 far;

		if (ehprof_read(unwinder, address, word, &far))
			return false;
		set_bounds(bounds, &unwinder->scratch->range, word);
		value = far;
	} else if (ehprof_rarely(!ehprof_load_word(address + bounds->bias, word,
						   &value))) {
		return false;
	}
	*out = (unsigned long)value;
	return true;
}

/* Where the fast path is. */
struct fast_state {
	u64 *out;
	unsigned long return_address; /* one more than frame_address() */
	unsigned long sp;
	/* Where fp was last saved, or 0. Few frames need it loaded. */
	unsigned long fp_slot;
};

static __always_inline bool load_fp(struct ehprof_unwinder *unwinder,
				    struct stack_bounds *bounds,
				    const struct fast_state *state,
				    unsigned int word, unsigned long *fp)
{
	u64 value;

	if (state->fp_slot)
		return load_stack(unwinder, bounds, state->fp_slot, word, fp);
	if (ehprof_register(unwinder, unwinder->scratch->isa->fp, &value))
		return false;
	*fp = (unsigned long)value;
	return true;
}

static __always_inline unsigned long cfa_of(const struct ehprof_rule *rule,
					    unsigned long ra_address,
					    unsigned int word)
{
	if (EHPROF_CALLS_PUSH)
		return ra_address + word;
	return ra_address - (unsigned long)(rule->ra_slot * (long)word);
}

/*
 * Writes frames up to @limit. Returns why the unwind stops, or EHPROF_STOP_NONE to
 * leave the frame at @state->out, whatever is wrong with it, to the slow path.
 */
static __always_inline enum ehprof_stop_reason
follow(struct ehprof_unwinder *unwinder, struct fast_state *state,
       const u64 *limit, const unsigned int word)
{
	const unsigned long pc_mask =
		EHPROF_CALLS_PUSH ? ~0UL :
				    (unsigned long)unwinder->scratch->pc_mask;
	struct ehprof_cache *const cache = unwinder->cache;
	unsigned long code_start = 0, code_size = 0;
	const struct ehprof_exec_mapping *mapping = NULL;
	struct stack_bounds bounds;
	u64 bias = 0;
	u32 key_bias = 0;

	set_bounds(&bounds, &unwinder->scratch->range, word);
	do {
		const struct ehprof_rule *rule;
		unsigned long slot, ra;
		u64 frame;

		if (ehprof_rarely(state->return_address - code_start >=
				  code_size)) {
			if (!state->return_address ||
			    ehprof_exec_mapping_at(unwinder,
						   state->return_address - 1,
						   &mapping) ||
			    !mapping->dso)
				break;
			code_start = (unsigned long)mapping->start + 1;
			code_size =
				(unsigned long)(mapping->end - mapping->start);
			bias = mapping->bias - 1;
			key_bias =
				(u32)bias +
				ehprof_cache_salt(state->return_address + bias);
		}
		frame = state->return_address + bias;
		rule = ehprof_cache_set(cache,
					(u32)state->return_address + key_bias);
		if (ehprof_rarely(rule->frame != frame) &&
		    ehprof_rarely((++rule)->frame != frame)) {
			const struct ehprof_rule *fresh;

			if (ehprof_rule_at(unwinder, mapping->dso, frame, false,
					   &fresh))
				break;
			rule = fresh;
		}

		slot = (unsigned long)(long)rule->ra_offset;
		if (!ehprof_rarely(rule->kind != EHPROF_RULE_FROM_SP)) {
			slot += state->sp;
		} else if (rule->kind == EHPROF_RULE_FROM_FP) {
			unsigned long fp;

			if (!load_fp(unwinder, &bounds, state, word, &fp))
				break;
			slot += fp;
			if (ehprof_rarely(cfa_of(rule, slot, word) <=
						  state->sp ||
					  slot & (word - 1)))
				break;
		} else {
			enum ehprof_stop_reason stop =
				stop_of_rule(rule, false);

			if (stop)
				*state->out++ = frame;
			return stop;
		}

		if (!load_stack(unwinder, &bounds, slot, word, &ra))
			break;
		if (rule->fp_slot)
			state->fp_slot = slot + (unsigned long)(rule->fp_slot *
								(long)word);
		state->sp = cfa_of(rule, slot, word);
		state->return_address = ra & pc_mask;
		*state->out++ = frame;
	} while (state->out < limit);
	/* Only the slow path can tell what a return address of 0 means. */
	if (!state->return_address)
		state->out--;
	return EHPROF_STOP_NONE;
}

/*
 * Whether the fast path can take an innermost frame. It steps out of one that
 * has saved nothing, as most do where there is a link register.
 */
static bool start_at_leaf(struct ehprof_unwinder *unwinder,
			  struct fast_state *state)
{
	const struct ehprof_scratch *scratch = unwinder->scratch;
	const struct ehprof_exec_mapping *mapping;
	const struct ehprof_rule *rule;
	u64 link;

	if (ehprof_exec_mapping_at(unwinder, unwinder->regs.pc, &mapping) ||
	    !mapping->dso ||
	    ehprof_rule_at(unwinder, mapping->dso,
			   unwinder->regs.pc + mapping->bias, true, &rule) ||
	    rule->call_sites_only)
		return false;
	if (rule->kind == EHPROF_RULE_FROM_SP) {
		/* A popped frame pointer's slot is for the slow path to judge. */
		return !rule->fp_slot ||
		       rule->ra_offset + rule->fp_slot *
						 scratch->isa->word_size >=
			       0;
	}
	if (rule->kind != EHPROF_RULE_IN_LINK)
		return true;
	if (rule->cfa_reg != scratch->isa->sp || rule->ra_offset < 0 ||
	    rule->fp_slot ||
	    ehprof_register(unwinder, scratch->isa->link, &link))
		return false;
	*state->out++ = rule->frame;
	state->sp += (unsigned long)rule->ra_offset;
	state->return_address = (unsigned long)(link & scratch->pc_mask);
	return true;
}

/* Advances @nr_frames, but not the registers. */
static enum ehprof_stop_reason step_quickly(struct ehprof_unwinder *unwinder)
{
	const struct ehprof_isa_info *isa = unwinder->scratch->isa;
	u32 room = unwinder->max_frames - unwinder->nr_frames;
	u64 *first = unwinder->frames + unwinder->nr_frames, sp;
	struct fast_state start, state;
	enum ehprof_stop_reason stop;

	if (room > (u32)unwinder->budget)
		room = (u32)unwinder->budget;
	start.return_address = (unsigned long)frame_address(unwinder) + 1;
	if (room < 2 || isa->word_size > sizeof(long) ||
	    !start.return_address || ehprof_register(unwinder, isa->sp, &sp) ||
	    sp & (isa->word_size - 1U))
		return EHPROF_STOP_NONE;
	start.out = first;
	start.sp = (unsigned long)sp;
	start.fp_slot = 0;
	if (is_leaf(unwinder) && !start_at_leaf(unwinder, &start))
		return EHPROF_STOP_NONE;

	/* Nothing takes this copy's address, so it can stay in registers. */
	state = start;
	if (sizeof(long) == 8 && isa->word_size == 8)
		stop = follow(unwinder, &state, first + room, 8);
	else
		stop = follow(unwinder, &state, first + room, 4);
	unwinder->nr_frames += (u32)(state.out - first);
	unwinder->budget -= (s32)(state.out - first);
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
	scratch->earlier_range.start = scratch->earlier_range.end = 0;
	scratch->nr_mappings = 0;
	scratch->has_cfi = false;
	return true;
}

enum ehprof_stop_reason ehprof_unwind(struct ehprof_unwinder *unwinder)
{
	if (!begin(unwinder))
		return EHPROF_STOP_NO_USER_STACK;
	while (unwinder->nr_frames < unwinder->max_frames) {
		u32 known = unwinder->nr_frames, reached;
		enum ehprof_stop_reason stop;

		if (unwinder->budget <= 0)
			return EHPROF_STOP_BUDGET;
		stop = step_quickly(unwinder);
		if (stop)
			return stop;
		reached = unwinder->nr_frames;
		if (reached == unwinder->max_frames)
			break;

		unwinder->nr_frames = known;
		do {
			stop = step_slowly(unwinder);
			if (stop)
				return stop;
		} while (unwinder->nr_frames <= reached);
		unwinder->budget--;
	}
	return EHPROF_STOP_TOO_DEEP;
}
