// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows an interpreter's frames. The process chooses every byte that is read
 * and other threads change them meanwhile, so each loop draws on the budget.
 */
#include "ehprof/unwind/interp_walk.h"
#include "ehprof/records.h"
#include "unwind_internal.h"

/* The steps of a load with all its checks, of an object's fields, and of a line. */
#define LOAD_STEPS 3
#define OBJECT_STEPS 3
#define LINE_STEPS 16
#define LOWEST_ADDRESS 4096
#define KNOWN_CODES 8
#define MAX_SEARCH_BYTES (32 << 10)

/* The addresses in a range at which a word can be loaded with no further check. */
struct window {
	unsigned long start, span, bias;
};

struct follower {
	struct ehprof_unwinder *unwinder;
	const struct ehprof_interp_layout *layout;
	const struct ehprof_interp_task *task;
	unsigned int word;
	u64 *out, *limit;
	enum ehprof_stop_reason stop; /* why the last load failed */
	/* Frames, code and what they point to each lie in mappings of their own. */
	struct window frames[EHPROF_CHAIN_LOADS], codes[EHPROF_CHAIN_LOADS];
	/* A deep stack is mostly a few functions that call each other. */
	unsigned long known_codes[KNOWN_CODES];
	u32 known_fingerprints[KNOWN_CODES];
	unsigned long line_start; /* of the scratch's @line */
};

bool ehprof_interp_is_valid(const struct ehprof_interp_layout *layout)
{
	const struct ehprof_isa_info *isa = ehprof_isa_info(layout->isa);

	return isa && isa->word_size <= sizeof(long) &&
	       !(layout->anchor >> EHPROF_FRAME_OFFSET_BITS) &&
	       !layout->reserved;
}

u64 ehprof_interp_anchor(const struct ehprof_interp_layout *layout,
			 const struct ehprof_exec_mapping *mapping)
{
	u64 anchor = EHPROF_FRAME(layout->id, layout->anchor) - mapping->bias;

	/* Another mapping of the file need not lie as far from its data. */
	return anchor >= mapping->start && anchor < mapping->end ? anchor : 0;
}

/* With no ranges, each read walks the page tables, so it takes a whole line. */
static enum ehprof_stop_reason read_by_line(struct follower *f,
					    unsigned long address, u64 *value)
{
	union ehprof_line *line = &f->unwinder->scratch->line;
	unsigned long at = address % sizeof(*line), start = address - at;

	if (start != f->line_start) {
		f->line_start = 0;
		f->unwinder->budget -= LINE_STEPS;
		if (!f->unwinder->ops->read_absent(start, line, sizeof(*line)))
			return EHPROF_STOP_UNREADABLE;
		f->line_start = start;
	}
	*value = f->word == 8 ? line->wide[at / 8] : line->narrow[at / 4];
	return EHPROF_STOP_NONE;
}

/* Also moves @window to the word's range, if the next loads can do without this. */
static ehprof_noinline unsigned long
load_slowly(struct follower *f, struct window *window, unsigned long address)
{
	struct ehprof_unwinder *unwinder = f->unwinder;
	const struct ehprof_memory_range *range = &unwinder->scratch->range;
	enum ehprof_stop_reason stop = EHPROF_STOP_UNREADABLE;
	bool has_ranges = unwinder->ops->find_memory;
	u64 value = 0;

	unwinder->budget -= LOAD_STEPS;
	address -= address & (f->word - 1);
	if (address >= LOWEST_ADDRESS)
		stop = has_ranges ?
			       ehprof_read(unwinder, address, f->word, &value) :
			       read_by_line(f, address, &value);
	if (stop) {
		f->stop = stop;
		return 0;
	}
	window->start = (unsigned long)range->start;
	window->span = (unsigned long)(range->end - range->start) + 1 - f->word;
	window->bias = range->bias;
	/* On a page that has faulted, ehprof_read() avoids further exceptions. */
	if (!has_ranges || f->word != sizeof(long) ||
	    unwinder->scratch->faulted & ehprof_page_bit(address))
		window->span = 0;
	return (unsigned long)value;
}

/* The word that holds @address. If unreadable, 0 with @f->stop set. */
static __always_inline unsigned long
load(struct follower *f, struct window *window, unsigned long address)
{
	unsigned long aligned = address & -sizeof(long), value;

	if (ehprof_rarely(aligned - window->start >= window->span) ||
	    !ehprof_try_load(f->unwinder, aligned, ehprof_range_bias(window),
			     sizeof(long), &value))
		return load_slowly(f, window, address);
	return value;
}

static __always_inline unsigned long
extract(const struct ehprof_load_chain *chain, unsigned long value)
{
	return value >> chain->shift % (8 * sizeof(long)) &
	       (unsigned long)chain->mask;
}

/* The value at the end of any chain. There is one of @windows for each load. */
static ehprof_noinline unsigned long
follow(struct follower *f, const struct ehprof_load_chain *chain,
       struct window *windows, unsigned long value)
{
	unsigned int i;

	for (i = 0; i < chain->nr_loads && i < EHPROF_CHAIN_LOADS; i++)
		value = load(f, &windows[i], value + (long)chain->offset[i]);
	f->unwinder->budget -= (s32)i ?: 1;
	return extract(chain, value);
}

/* The same, for what is read of every frame. Most of that takes one load. */
static __always_inline unsigned long
field(struct follower *f, const struct ehprof_load_chain *chain,
      struct window *windows, unsigned long object)
{
	if (ehprof_rarely(chain->nr_loads != 1))
		return follow(f, chain, windows, object);
	return extract(chain,
		       load(f, windows, object + (long)chain->offset[0]));
}

#define get(f, chain, object) follow(f, chain, (f)->frames, object)

static unsigned long place_of(struct follower *f,
			      const struct ehprof_array_place *place,
			      unsigned long thread)
{
	unsigned long base = get(f, &place->base, thread);
	unsigned long index = (long)(s32)get(f, &place->index, thread);

	return base ? base + index * (long)place->scale + (long)place->addend :
		      0;
}

static __always_inline u32 fingerprint(struct follower *f,
				       const struct ehprof_load_chain *fields,
				       unsigned long code)
{
	unsigned int slot = (code >> 4 ^ code >> 7) % KNOWN_CODES;
	u32 i, hash = 0;

	if (f->known_codes[slot] == code)
		return f->known_fingerprints[slot];
	f->unwinder->budget -= OBJECT_STEPS;
	for (i = 0; i < EHPROF_INTERP_FINGERPRINT_FIELDS; i++)
		hash = ehprof_fingerprint(hash,
					  field(f, &fields[i], f->codes, code));
	f->known_codes[slot] = code;
	return f->known_fingerprints[slot] = hash ?: 1;
}

/* What it cannot read is for the reader to judge, so only the limits stop it. */
static __always_inline enum ehprof_stop_reason add_entry(struct follower *f,
							 unsigned int kind,
							 unsigned long object,
							 unsigned long flags)
{
	const struct ehprof_entry_layout *entry = &f->layout->kinds[kind];
	u32 position = field(f, &entry->position, f->frames, object), hash = 0;
	unsigned long code = field(f, &entry->code, f->frames, object);

	code = (unsigned long)EHPROF_INTERP_CODE(code);
	if (code)
		hash = fingerprint(f, entry->fingerprint_fields, code | kind);
	f->stop = EHPROF_STOP_NONE;
	f->unwinder->budget -= OBJECT_STEPS;
	if (ehprof_rarely(f->unwinder->budget <= 0 || f->out == f->limit))
		return f->out == f->limit ? EHPROF_STOP_TOO_DEEP :
					    EHPROF_STOP_BUDGET;
	*f->out++ = (u64)(flags < 255 ? flags : 255) << 56 | code | kind;
	*f->out++ = (u64)hash << 32 | position;
	return EHPROF_STOP_NONE;
}

static ehprof_noinline enum ehprof_stop_reason read_frames(struct follower *f,
							   unsigned long thread)
{
	const struct ehprof_interp_layout *layout = f->layout;
	unsigned long frame = place_of(f, &layout->first_frame, thread);
	unsigned long end = place_of(f, &layout->frames_end, thread);
	enum ehprof_stop_reason stop = f->stop;
	unsigned long next, flags, type;

	for (; !stop && frame && frame != end; frame = next) {
		f->unwinder->budget -= OBJECT_STEPS;
		next = field(f, &layout->next_frame, f->frames, frame);
		type = flags = field(f, &layout->frame_flags, f->frames, frame);
		next += next ? (long)layout->frame_stride : 0;
		if (ehprof_rarely(f->stop || f->unwinder->budget <= 0))
			return f->stop ?: EHPROF_STOP_BUDGET;
		if (ehprof_rarely(next == frame))
			return EHPROF_STOP_NO_PROGRESS;
		if (layout->frame_type.nr_loads)
			type = get(f, &layout->frame_type, frame);
		f->stop = EHPROF_STOP_NONE;
		if (layout->types[0] >> type % 32 & 1)
			stop = add_entry(f, 0, frame, flags);
		if (layout->types[1] >> type % 32 & 1 && !stop)
			stop = add_entry(f, 1, frame, flags);
	}
	return stop;
}

static enum ehprof_stop_reason read_calls(struct follower *f,
					  unsigned long call)
{
	enum ehprof_stop_reason stop =
		add_entry(f, EHPROF_INTERP_STATE_KIND, call, 1);

	while (!stop && call && (call = get(f, &f->layout->calls.next, call)))
		stop = add_entry(f, EHPROF_INTERP_STATE_KIND, call, 0);
	return stop;
}

/* With several states, one thread can borrow the state that another made, key and all. */
static enum ehprof_stop_reason read_listed_states(struct follower *f)
{
	const struct ehprof_interp_layout *layout = f->layout;
	struct ehprof_unwinder *unwinder = f->unwinder;
	u64 own_key = f->task->thread_pointer - layout->key_distance;
	unsigned long thread, key, call = 0, stack = f->task->stack_pointer;
	unsigned long state = get(f, &layout->states.first,
				  f->task->anchor + (u64)layout->root);
	bool several = state && get(f, &layout->states.next, state);
	bool by_stack = several && layout->calls.first.nr_loads;
	enum ehprof_stop_reason stop;
	const u64 *start = f->out;
	u64 stack_end;

	if (by_stack &&
	    (!unwinder->ops->find_memory || ehprof_range_at(unwinder, stack)))
		return EHPROF_STOP_UNREADABLE;
	stack_end = unwinder->scratch->range.end;
	for (; state && unwinder->budget > 0;
	     state = get(f, &layout->states.next, state)) {
		for (thread = get(f, &layout->threads.first, state);
		     thread && (unwinder->budget -= OBJECT_STEPS) > 0;
		     thread = field(f, &layout->threads.next, f->frames,
				    thread)) {
			key = field(f, &layout->key, f->frames, thread);
			if (by_stack)
				call = get(f, &layout->calls.first, thread);
			if (f->stop)
				return f->stop;
			if (by_stack ?
				    call < stack || call >= stack_end :
				    layout->key.nr_loads &&
					    own_key - key > layout->key_slack)
				continue;
			stop = several ? read_calls(f, call) : EHPROF_STOP_NONE;
			stop = stop ?: read_frames(f, thread);
			if (stop || (!several && f->out != start))
				return stop;
		}
	}
	return unwinder->budget > 0 ? f->stop : EHPROF_STOP_BUDGET;
}

/*
 * The running state whose first call is nearest above @start, or 0. Its loop lies
 * within @reach. Only the loop's frames are tried, since a lookup for each word of
 * a buffer would spend the budget. Words below @near are taken to be in one.
 */
static unsigned long find_state(struct follower *f, unsigned long start,
				unsigned long reach, unsigned long near)
{
	const struct ehprof_state_search *search = &f->layout->search;
	unsigned long pc_mask = ~(unsigned long)f->unwinder->regs.pointer_mask;
	unsigned long at, value, call, state = 0, loop = f->task->anchor;

	for (at = start; at - start < reach && f->unwinder->budget > 0;
	     at += f->word) {
		/* Most words cost half a step. */
		f->unwinder->budget -= !(at & f->word);
		value = load(f, f->codes, at);
		if (f->stop)
			break;
		if ((value & pc_mask) - loop < search->loop_bytes)
			near = at + search->frame_bytes;
		if (at >= near || value < LOWEST_ADDRESS || value == state ||
		    value & (f->word - 1))
			continue;
		call = get(f, &f->layout->calls.first, value) - start;
		if (call - 1 < (state ? reach : MAX_SEARCH_BYTES) &&
		    get(f, &search->tag, value) == search->tag_value) {
			state = value;
			reach = call;
		}
		f->stop = EHPROF_STOP_NONE;
	}
	f->stop = EHPROF_STOP_NONE; /* the stack may have ended */
	return state;
}

/* Each state that it finds gives an entry, so the budget bounds the loop. */
static enum ehprof_stop_reason read_found_states(struct follower *f)
{
	const struct ehprof_interp_layout *layout = f->layout;
	unsigned long at = f->task->stack_pointer, state, thread, call;
	enum ehprof_stop_reason stop = EHPROF_STOP_NONE;

	state = find_state(f, at, MAX_SEARCH_BYTES,
			   at + layout->search.frame_bytes);
	for (; state;
	     state = find_state(f, at, layout->search.outer_bytes, 0)) {
		stop = add_entry(f, EHPROF_INTERP_STATE_KIND, state, 0);
		for (thread = get(f, &layout->threads.first, state);
		     thread && !stop && f->unwinder->budget > 0;
		     thread = get(f, &layout->threads.next, thread))
			stop = read_frames(f, thread);
		if (stop || f->stop)
			return stop ?: f->stop;
		for (call = get(f, &layout->calls.first, state);
		     call > at && f->unwinder->budget > 0;
		     call = get(f, &layout->calls.next, at))
			at = call;
	}
	return f->unwinder->budget > 0 ? EHPROF_STOP_NONE : EHPROF_STOP_BUDGET;
}

unsigned int ehprof_interp_follow(struct ehprof_unwinder *unwinder,
				  const struct ehprof_interp_layout *layout,
				  const struct ehprof_interp_task *task,
				  u64 *words, unsigned int max_words)
{
	struct follower f = { unwinder, layout, task };
	enum ehprof_stop_reason stop;

	if (!max_words)
		return 0;
	f.word = ehprof_isa_info(layout->isa)->word_size;
	f.out = words + 1;
	f.limit = f.out + ((max_words - 1) & ~1U);
	stop = layout->search.loop_bytes ? read_found_states(&f) :
					   read_listed_states(&f);
	words[0] =
		EHPROF_INTERP_HEADER(layout->id, stop ?: EHPROF_STOP_OUTERMOST);
	return f.out > words + 1 ? (unsigned int)(f.out - words) : 0;
}
