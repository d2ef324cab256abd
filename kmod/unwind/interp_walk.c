// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows an interpreter's frames. The process chooses every byte that is read
 * and other threads change them meanwhile, so each loop draws on the budget.
 */
#include "ehprof/unwind/interp_walk.h"
#include "ehprof/records.h"
#include "unwind_internal.h"

/* The steps of a load with all its checks or a fingerprint, of a frame, and of a line. */
#define LOAD_STEPS 3
#define FRAME_STEPS 7
#define LINE_STEPS 16
#define LOWEST_ADDRESS 4096
#define MAX_SEARCH_BYTES (32 << 10)

/* The addresses in a range at which an object can be read with no further check. */
struct window {
	unsigned long start, span, bias;
};

struct object {
	unsigned long address;
	unsigned long place; /* where to read it; 0 if no window holds it */
};

struct follower {
	struct ehprof_unwinder *unwinder;
	const struct ehprof_interp_layout *layout;
	const struct ehprof_interp_task *task;
	unsigned int word;
	u64 *out, *limit;
	enum ehprof_stop_reason stop; /* why the walk cannot go on */
	/* Each load of each kind of chain tends to stay in one mapping. */
	struct window frames[EHPROF_CHAIN_LOADS], types[EHPROF_CHAIN_LOADS],
		codes[EHPROF_CHAIN_LOADS];
	/* For each kind. A deep stack is mostly a function that calls itself. */
	unsigned long last_code[EHPROF_INTERP_STATE_KIND + 1];
	u32 last_hash[EHPROF_INTERP_STATE_KIND + 1];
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

static __always_inline bool goes_on(const struct follower *f)
{
	return !f->stop && f->unwinder->budget > 0;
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
	*window = (struct window){ range->start, 0, range->bias };
	/* On a page that has faulted, ehprof_read() avoids further exceptions. */
	if (has_ranges && f->word == sizeof(long) &&
	    range->end - range->start > EHPROF_OBJECT_BYTES &&
	    !(unwinder->scratch->faulted & ehprof_page_bit(address)))
		window->span = range->end - range->start - EHPROF_OBJECT_BYTES;
	return (unsigned long)value;
}

static __always_inline struct object object_at(const struct window *window,
					       unsigned long address)
{
	unsigned long word = address & -sizeof(long), at = word - window->start;

	if (ehprof_rarely(at >= window->span))
		return (struct object){ address };
	word &= ehprof_nospec_mask(at, window->span);
	return (struct object){ address, word + ehprof_range_bias(window) };
}

/* This and the other inline functions below need user memory to be open. */
static __always_inline bool try_load(struct follower *f, unsigned long place,
				     unsigned long offset, unsigned long *value)
{
	offset &= EHPROF_OBJECT_BYTES - sizeof(long);
	if (ehprof_rarely(!place))
		return false;
	if (!ehprof_rarely(ehprof_open_load(*value, place + offset)))
		return true;
	f->unwinder->budget -= EHPROF_FAULT_STEPS;
	return false;
}

/* The word that holds @address. If unreadable, 0 with @f->stop set. */
static __always_inline unsigned long
load(struct follower *f, struct window *window, unsigned long address)
{
	unsigned long value;

	if (!try_load(f, object_at(window, address).place, 0, &value)) {
		ehprof_memory_close();
		value = load_slowly(f, window, address);
		ehprof_memory_open();
	}
	return value;
}

/* There is one of @windows for each load. Most chains have just one. */
static __always_inline unsigned long
follow(struct follower *f, const struct ehprof_load_chain *chain,
       struct window *windows, struct object base)
{
	const s32 *offset = chain->offset;
	unsigned long value = 0;

	if (!try_load(f, base.place, offset[0], &value) && chain->nr_loads)
		value = load(f, &windows[0], base.address + offset[0]);
	if (ehprof_rarely(chain->nr_loads != 1)) {
		if (chain->nr_loads)
			value = load(f, &windows[1], value + offset[1]);
		else
			value = base.address;
		if (chain->nr_loads > 2)
			value = load(f, &windows[2], value + offset[2]);
	}
	return value >> chain->shift % (8 * sizeof(long)) &
	       (unsigned long)chain->mask;
}

static unsigned long get(struct follower *f,
			 const struct ehprof_load_chain *chain,
			 unsigned long base)
{
	f->unwinder->budget -= 2;
	ehprof_memory_open();
	base = follow(f, chain, f->frames, (struct object){ base });
	ehprof_memory_close();
	return base;
}

static unsigned long place_of(struct follower *f,
			      const struct ehprof_array_place *place,
			      unsigned long thread)
{
	unsigned long base = get(f, &place->base, thread);
	unsigned long index = (long)(s32)get(f, &place->index, thread);

	return base ? base + index * (long)place->scale + (long)place->addend :
		      0;
}

/* What it cannot read is for the reader to judge, so only the limit stops the walk. */
static __always_inline void add_entry(struct follower *f, unsigned int kind,
				      struct object owner, unsigned long flags)
{
	const struct ehprof_entry_layout *entry = &f->layout->kinds[kind];
	const struct ehprof_load_chain *fields = entry->fingerprint_fields;
	u32 position = follow(f, &entry->position, f->frames, owner);
	unsigned long code = follow(f, &entry->code, f->frames, owner);

	code = (unsigned long)EHPROF_INTERP_CODE(code);
	if (code && code != f->last_code[kind]) {
		struct object from = object_at(f->codes, code);

		f->unwinder->budget -= LOAD_STEPS;
		f->last_code[kind] = code;
		f->last_hash[kind] = ehprof_fingerprint(
			follow(f, &fields[0], f->codes, from),
			follow(f, &fields[1], f->codes, from),
			follow(f, &fields[2], f->codes, from),
			follow(f, &fields[3], f->codes, from));
	}
	f->stop = f->out == f->limit ? EHPROF_STOP_TOO_DEEP : EHPROF_STOP_NONE;
	if (ehprof_rarely(f->stop))
		return;
	*f->out++ = (u64)(flags < 255 ? flags : 255) << 56 | code | kind;
	*f->out++ = (u64)(code ? f->last_hash[kind] : 0) << 32 | position;
}

static void add_state(struct follower *f, unsigned long state, bool flags)
{
	f->unwinder->budget -= FRAME_STEPS;
	ehprof_memory_open();
	add_entry(f, EHPROF_INTERP_STATE_KIND, (struct object){ state }, flags);
	ehprof_memory_close();
}

static void read_frames(struct follower *f, unsigned long thread)
{
	const struct ehprof_interp_layout *layout = f->layout;
	unsigned long at = place_of(f, &layout->first_frame, thread);
	unsigned long end = place_of(f, &layout->frames_end, thread);
	unsigned long flags, type;

	ehprof_memory_open();
	while (at && at != end && goes_on(f)) {
		struct object frame = object_at(f->frames, at);

		f->unwinder->budget -= FRAME_STEPS;
		at = follow(f, &layout->next_frame, f->frames, frame);
		at += at ? (long)layout->frame_stride : 0;
		type = flags = follow(f, &layout->frame_flags, f->types, frame);
		if (ehprof_rarely(at == frame.address))
			f->stop = EHPROF_STOP_NO_PROGRESS;
		if (ehprof_rarely(f->stop))
			break;
		if (layout->frame_type.nr_loads)
			type = follow(f, &layout->frame_type, f->types, frame);
		f->stop = EHPROF_STOP_NONE;
		if (layout->types[0] >> type % 32 & 1)
			add_entry(f, 0, frame, flags);
		if (layout->types[1] >> type % 32 & 1)
			add_entry(f, 1, frame, flags);
	}
	ehprof_memory_close();
}

/* With several states, one thread can borrow the state that another made, key and all. */
static void read_listed_states(struct follower *f)
{
	const struct ehprof_interp_layout *layout = f->layout;
	struct ehprof_unwinder *unwinder = f->unwinder;
	u64 own_key = f->task->thread_pointer - layout->key_distance;
	unsigned long thread, key, call = 0, stack = f->task->stack_pointer;
	unsigned long state = get(f, &layout->states.first,
				  f->task->anchor + (u64)layout->root);
	bool several = state && get(f, &layout->states.next, state);
	bool by_stack = several && layout->calls.first.nr_loads;
	const u64 *start = f->out;
	u64 stack_end;

	if (by_stack &&
	    (!unwinder->ops->find_memory || ehprof_range_at(unwinder, stack)))
		return;
	stack_end = unwinder->scratch->range.end;
	for (; state && goes_on(f); state = get(f, &layout->states.next, state))
		for (thread = get(f, &layout->threads.first, state);
		     thread && goes_on(f);
		     thread = get(f, &layout->threads.next, thread)) {
			key = get(f, &layout->key, thread);
			if (by_stack)
				call = get(f, &layout->calls.first, thread);
			if (by_stack ?
				    call < stack || call >= stack_end :
				    layout->key.nr_loads &&
					    own_key - key > layout->key_slack)
				continue;
			if (several && goes_on(f))
				add_state(f, call, true);
			while (call && goes_on(f) &&
			       (call = get(f, &layout->calls.next, call)))
				add_state(f, call, false);
			read_frames(f, thread);
			if (!several && f->out != start)
				return;
		}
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
	unsigned long loop = f->task->anchor, top = f->task->main_stack_top;
	unsigned long at, call, state = 0;

	ehprof_memory_open();
	for (at = start; at - start < reach && at != top && goes_on(f);
	     at += f->word) {
		unsigned long value = load(f, f->codes, at);
		struct object base = { value };

		f->unwinder->budget--;
		if ((value & pc_mask) - loop < search->loop_bytes)
			near = at + search->frame_bytes;
		if (at >= near || value < LOWEST_ADDRESS || value == state ||
		    value & (f->word - 1))
			continue;
		call = follow(f, &f->layout->calls.first, f->frames, base);
		if (call - start - 1 < (state ? reach : MAX_SEARCH_BYTES) &&
		    follow(f, &search->tag, f->types, base) ==
			    search->tag_value) {
			state = value;
			reach = search->outer_bytes ? call - start : 0;
		}
		f->unwinder->budget -= LOAD_STEPS;
		f->stop = EHPROF_STOP_NONE;
	}
	ehprof_memory_close();
	f->stop = EHPROF_STOP_NONE; /* the stack may have ended */
	return state;
}

/* Each state that it finds gives an entry, so the budget bounds the loop. */
static void read_found_states(struct follower *f)
{
	const struct ehprof_interp_layout *layout = f->layout;
	unsigned long at = f->task->stack_pointer, thread, call;
	unsigned long state = find_state(f, at, MAX_SEARCH_BYTES,
					 at + layout->search.frame_bytes);

	while (state) {
		add_state(f, state, false);
		for (thread = get(f, &layout->threads.first, state);
		     thread && goes_on(f);
		     thread = get(f, &layout->threads.next, thread))
			read_frames(f, thread);
		if (f->stop)
			return;
		for (call = get(f, &layout->calls.first, state);
		     call > at && goes_on(f);
		     call = get(f, &layout->calls.next, at))
			at = call;
		state = find_state(f, at, layout->search.outer_bytes, 0);
	}
}

unsigned int ehprof_interp_follow(struct ehprof_unwinder *unwinder,
				  const struct ehprof_interp_layout *layout,
				  const struct ehprof_interp_task *task,
				  u64 *words, unsigned int max_words)
{
	struct follower f = { unwinder, layout, task, .out = words + 1 };

	if (!max_words)
		return 0;
	f.word = ehprof_isa_info(layout->isa)->word_size;
	f.limit = f.out + ((max_words - 1) & ~1U);
	if (layout->search.loop_bytes)
		read_found_states(&f);
	else
		read_listed_states(&f);
	if (goes_on(&f))
		f.stop = EHPROF_STOP_OUTERMOST;
	words[0] =
		EHPROF_INTERP_HEADER(layout->id, f.stop ?: EHPROF_STOP_BUDGET);
	return f.out > words + 1 ? (unsigned int)(f.out - words) : 0;
}
