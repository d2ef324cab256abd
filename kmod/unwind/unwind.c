// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The walk, at two speeds. The fast path follows only the pc and the stack and
 * frame pointers, and leaves the walk's registers where they were. When a frame
 * needs more, or must spill, the slow path brings every register up to it from
 * there. So no frame is visited more than twice.
 */
#include "unwind_internal.h"

size_t ehprof_scratch_size(void)
{
	return sizeof(struct ehprof_scratch);
}

static bool is_leaf(const struct ehprof_unwinder *walk)
{
	return !(walk->regs.flags & EHPROF_REGS_CALLER);
}

/* An address inside the instruction that the frame is at. */
static u64 frame_address(const struct ehprof_unwinder *walk)
{
	return walk->regs.pc - !is_leaf(walk);
}

static enum ehprof_stop_reason end_of_rule(const struct ehprof_rule *rule,
					   bool leaf)
{
	if (rule->kind == EHPROF_RULE_NO_INFO ||
	    (leaf && rule->call_sites_only))
		return EHPROF_STOP_NO_INFO;
	return rule->kind == EHPROF_RULE_OUTERMOST ? EHPROF_STOP_OUTERMOST :
						     EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason step_in_object(struct ehprof_unwinder *walk,
					      void *object, u64 *frame)
{
	const struct ehprof_rule *rule;
	bool leaf = is_leaf(walk);
	enum ehprof_stop_reason end;

	end = ehprof_rule_at(walk, object, *frame, leaf, &rule);
	if (!end)
		end = end_of_rule(rule, leaf);
	if (!end)
		end = ehprof_rule_expand(walk, object, rule);
	if (end)
		return end;
	/* No call precedes a signal trampoline, so its own address names it. */
	if (walk->scratch->cfi.signal_frame && !leaf)
		++*frame;
	return ehprof_step_by_row(walk);
}

/* Writes one frame and moves every register on to its caller. */
static enum ehprof_stop_reason step_slowly(struct ehprof_unwinder *walk)
{
	u64 frame = frame_address(walk);
	const struct ehprof_exec_mapping *code;
	enum ehprof_stop_reason end;

	end = ehprof_exec_mapping_at(walk, frame, &code);
	if (end == EHPROF_STOP_NO_MAPPING && walk->nr_frames)
		return end;
	if (!end) {
		frame += code->bias;
		end = code->dso ? step_in_object(walk, code->dso, &frame) :
				  ehprof_step_generated(walk, &frame);
	} else if (walk->nr_frames || frame >= EHPROF_FRAME_GUESSED) {
		/* Its top bits would read as flags, or as a place in an object. */
		return end;
	}
	if (!ehprof_stop_needs_stack_copy(end))
		walk->frames[walk->nr_frames++] = frame;
	return end;
}

/* The stack's window, in the form that costs the fast path least. */
struct view {
	unsigned long start, span, bias;
};

static __always_inline void
view_window(struct view *view, const struct ehprof_memory_range *window,
	    unsigned int word)
{
	u64 size = window->end - window->start;

	view->start = (unsigned long)window->start;
	view->span = size < word ? 0 : (unsigned long)(size - word + 1);
	view->bias = ehprof_range_bias(window);
}

static __always_inline bool view_load(struct ehprof_unwinder *walk,
				      struct view *view, unsigned long address,
				      unsigned int word, unsigned long *out)
{
	u64 value;

	if (ehprof_rarely(address - view->start >= view->span)) {
		u64 far;

		if (ehprof_read(walk, address, word, &far))
			return false;
		view_window(view, &walk->scratch->window, word);
		value = far;
	} else if (ehprof_rarely(!ehprof_load_word(address + view->bias, word,
						   &value))) {
		return false;
	}
	*out = (unsigned long)value;
	return true;
}

/* Where the fast path is. */
struct trail {
	u64 *out;
	unsigned long past; /* one more than frame_address() */
	unsigned long sp;
	/* Where fp was last saved, or 0. Few frames need it loaded. */
	unsigned long fp_slot;
};

static __always_inline bool trail_fp(struct ehprof_unwinder *walk,
				     struct view *view,
				     const struct trail *trail,
				     unsigned int word, unsigned long *fp)
{
	u64 value;

	if (trail->fp_slot)
		return view_load(walk, view, trail->fp_slot, word, fp);
	if (ehprof_register(walk, walk->scratch->abi->fp, &value))
		return false;
	*fp = (unsigned long)value;
	return true;
}

static __always_inline unsigned long cfa_of(const struct ehprof_rule *rule,
					    unsigned long ra_address,
					    unsigned int word)
{
	if (EHPROF_ONLY_X86)
		return ra_address + word;
	return ra_address - (unsigned long)(rule->ra_slot * (long)word);
}

/*
 * Writes frames up to @stop. Returns how the walk ends, or EHPROF_STOP_NONE to
 * leave the frame at @trail->out, whatever is wrong with it, to the slow path.
 */
static __always_inline enum ehprof_stop_reason
follow(struct ehprof_unwinder *walk, struct trail *trail, const u64 *stop,
       const unsigned int word)
{
	const unsigned long pc_mask =
		EHPROF_ONLY_X86 ? ~0UL : (unsigned long)walk->scratch->pc_mask;
	struct ehprof_cache *const cache = walk->cache;
	unsigned long code_start = 0, code_size = 0;
	const struct ehprof_exec_mapping *code = NULL;
	struct view view;
	u64 bias = 0;
	u32 key_bias = 0;

	view_window(&view, &walk->scratch->window, word);
	do {
		const struct ehprof_rule *rule;
		unsigned long slot, ra;
		u64 frame;

		if (ehprof_rarely(trail->past - code_start >= code_size)) {
			if (!trail->past ||
			    ehprof_exec_mapping_at(walk, trail->past - 1,
						   &code) ||
			    !code->dso)
				break;
			code_start = (unsigned long)code->start + 1;
			code_size = (unsigned long)(code->end - code->start);
			bias = code->bias - 1;
			key_bias = (u32)bias +
				   ehprof_cache_salt(trail->past + bias);
		}
		frame = trail->past + bias;
		rule = ehprof_cache_set(cache, (u32)trail->past + key_bias);
		if (ehprof_rarely(rule->frame != frame) &&
		    ehprof_rarely((++rule)->frame != frame)) {
			const struct ehprof_rule *fresh;

			if (ehprof_rule_at(walk, code->dso, frame, false,
					   &fresh))
				break;
			rule = fresh;
		}

		slot = (unsigned long)(long)rule->ra_offset;
		if (!ehprof_rarely(rule->kind != EHPROF_RULE_FROM_SP)) {
			slot += trail->sp;
		} else if (rule->kind == EHPROF_RULE_FROM_FP) {
			unsigned long fp;

			if (!trail_fp(walk, &view, trail, word, &fp))
				break;
			slot += fp;
			if (ehprof_rarely(cfa_of(rule, slot, word) <=
						  trail->sp ||
					  slot & (word - 1)))
				break;
		} else {
			enum ehprof_stop_reason end = end_of_rule(rule, false);

			if (end)
				*trail->out++ = frame;
			return end;
		}

		if (!view_load(walk, &view, slot, word, &ra))
			break;
		if (rule->fp_slot)
			trail->fp_slot = slot + (unsigned long)(rule->fp_slot *
								(long)word);
		trail->sp = cfa_of(rule, slot, word);
		trail->past = ra & pc_mask;
		*trail->out++ = frame;
	} while (trail->out < stop);
	/* Only the slow path can tell what a return address of 0 means. */
	if (!trail->past)
		trail->out--;
	return EHPROF_STOP_NONE;
}

/*
 * Whether the fast path can take an innermost frame. It steps out of one that
 * has saved nothing, which on ARM is most of them.
 */
static bool start_at_leaf(struct ehprof_unwinder *walk, struct trail *trail)
{
	const struct ehprof_scratch *scratch = walk->scratch;
	const struct ehprof_exec_mapping *code;
	const struct ehprof_rule *rule;
	u64 link;

	if (ehprof_exec_mapping_at(walk, walk->regs.pc, &code) || !code->dso ||
	    ehprof_rule_at(walk, code->dso, walk->regs.pc + code->bias, true,
			   &rule) ||
	    rule->call_sites_only)
		return false;
	if (rule->kind == EHPROF_RULE_FROM_SP) {
		/* A popped frame pointer's slot is for the slow path to judge. */
		return !rule->fp_slot ||
		       rule->ra_offset + rule->fp_slot *
						 scratch->abi->word_size >=
			       0;
	}
	if (rule->kind != EHPROF_RULE_IN_LINK)
		return true;
	if (rule->cfa_reg != scratch->abi->sp || rule->ra_offset < 0 ||
	    rule->fp_slot || ehprof_register(walk, scratch->abi->link, &link))
		return false;
	*trail->out++ = rule->frame;
	trail->sp += (unsigned long)rule->ra_offset;
	trail->past = (unsigned long)(link & scratch->pc_mask);
	return true;
}

/* Advances @nr_frames, but not the registers. */
static enum ehprof_stop_reason walk_quickly(struct ehprof_unwinder *walk)
{
	const struct ehprof_isa_info *abi = walk->scratch->abi;
	u32 room = walk->max_frames - walk->nr_frames;
	u64 *first = walk->frames + walk->nr_frames, sp;
	struct trail start, trail;
	enum ehprof_stop_reason end;

	if (room > (u32)walk->budget)
		room = (u32)walk->budget;
	start.past = (unsigned long)frame_address(walk) + 1;
	if (room < 2 || abi->word_size > sizeof(long) || !start.past ||
	    ehprof_register(walk, abi->sp, &sp) || sp & (abi->word_size - 1U))
		return EHPROF_STOP_NONE;
	start.out = first;
	start.sp = (unsigned long)sp;
	start.fp_slot = 0;
	if (is_leaf(walk) && !start_at_leaf(walk, &start))
		return EHPROF_STOP_NONE;

	/* A copy whose address goes nowhere stays in registers. */
	trail = start;
	if (sizeof(long) == 8 && abi->word_size == 8)
		end = follow(walk, &trail, first + room, 8);
	else
		end = follow(walk, &trail, first + room, 4);
	walk->nr_frames += (u32)(trail.out - first);
	walk->budget -= (s32)(trail.out - first);
	return end;
}

static bool begin(struct ehprof_unwinder *walk)
{
	struct ehprof_scratch *scratch = walk->scratch;

	scratch->abi = ehprof_isa_info(walk->regs.isa);
	if (!scratch->abi)
		return false;
	scratch->word_mask = scratch->abi->word_size == 8 ? ~0ULL : 0xffffffff;
	scratch->pc_mask = scratch->word_mask;
	if (walk->regs.isa == EHPROF_ISA_ARM64)
		scratch->pc_mask &= ~walk->regs.pointer_mask;
	else if (walk->regs.isa == EHPROF_ISA_ARM)
		scratch->pc_mask &= ~1ULL;
	scratch->stack_switches = 0;
	scratch->gap_lookups = 0;
	scratch->window.start = scratch->window.end = 0;
	scratch->earlier_window.start = scratch->earlier_window.end = 0;
	scratch->nr_codes = 0;
	scratch->has_cfi = false;
	return true;
}

enum ehprof_stop_reason ehprof_unwind(struct ehprof_unwinder *walk)
{
	if (!begin(walk))
		return EHPROF_STOP_NO_USER_STACK;
	while (walk->nr_frames < walk->max_frames) {
		u32 known = walk->nr_frames, reached;
		enum ehprof_stop_reason end;

		if (walk->budget <= 0)
			return EHPROF_STOP_BUDGET;
		end = walk_quickly(walk);
		if (end)
			return end;
		reached = walk->nr_frames;
		if (reached == walk->max_frames)
			break;

		walk->nr_frames = known;
		do {
			end = step_slowly(walk);
			if (end)
				return end;
		} while (walk->nr_frames <= reached);
		walk->budget--;
	}
	return EHPROF_STOP_TOO_DEEP;
}
