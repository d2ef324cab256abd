// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows an interpreter's frames. The process chooses every byte that is read
 * and other threads change them meanwhile, so each loop has a fixed bound.
 */
#include "ehprof/unwind/interp_walk.h"
#include "ehprof/records.h"
#include "unwind_internal.h"

#define MAX_KEY_SLACK 8192
/* The steps of a load with all its checks, and of the fields of one object. */
#define LOAD_STEPS 4
#define OBJECT_STEPS 3
#define OBJECT_BYTES 256
#define KNOWN_CODES 8

/* What is left of the sampled thread's frames in one interpreter state. */
struct frame_list {
	u64 frame, last;
	u64 call; /* where the loop that runs @frame is on the stack, or 0 */
};

/* The addresses in a range at which an object can start. */
struct window {
	unsigned long start, span, bias;
};

struct follower {
	struct ehprof_unwinder *unwinder;
	const struct ehprof_interp_layout *layout;
	unsigned int word;
	bool is_plain;
	u64 *out, *limit;
	enum ehprof_stop_reason stop; /* why the last load failed */
	unsigned int nr_lists;
	struct frame_list lists[EHPROF_MAX_INTERP_NESTING];
	/* Frames, code and what they point to each lie in mappings of their own. */
	struct window frames, codes, others;
	/* A deep stack is mostly a few functions that call each other. */
	unsigned long known_codes[KNOWN_CODES];
	u32 known_fingerprints[KNOWN_CODES];
};

bool ehprof_interp_is_valid(const struct ehprof_interp_layout *layout)
{
	const struct ehprof_isa_info *isa = ehprof_isa_info(layout->isa);

	return isa && isa->word_size <= sizeof(long) &&
	       !(layout->anchor >> EHPROF_FRAME_OFFSET_BITS) &&
	       layout->key_slack <= MAX_KEY_SLACK &&
	       !(layout->flags &
		 ~(EHPROF_INTERP_THREAD_LOCAL | EHPROF_INTERP_BOUNDARIES));
}

/* Not 0 unless @chain has @nr_loads, of which the first is near and aligned to @size. */
static __always_inline u32 misfit(const struct ehprof_load_chain *chain,
				  u32 nr_loads, u32 size)
{
	return (chain->nr_loads ^ nr_loads) |
	       ((u32)chain->offset[0] & ~(OBJECT_BYTES - size));
}

/* Whether the layout is shaped as CPython's, so that one check covers a whole object. */
static bool is_plain(const struct ehprof_interp_layout *layout, u32 word)
{
	const struct ehprof_load_chain *fields = layout->fingerprint_fields;
	const struct ehprof_load_chain *flags = &layout->frame_flags;

	return word == sizeof(long) && !layout->frame_stride &&
	       !(misfit(&layout->threads.next, 1, word) |
		 misfit(&layout->key, 1, word) |
		 misfit(&layout->frames.next, 1, word) |
		 misfit(&layout->code, 1, word) |
		 misfit(&layout->position, 1, 4) |
		 misfit(flags, !!flags->nr_loads, 1) |
		 misfit(&fields[0], 1, 4) | misfit(&fields[1], 1, 4) |
		 misfit(&fields[2], 1, 4) | misfit(&fields[3], 2, word));
}

/* The value at the end of any chain. If unreadable, 0 with @f->stop set. */
static unsigned long follow(struct follower *f,
			    const struct ehprof_load_chain *chain, u64 value,
			    unsigned int size)
{
	unsigned int i;

	for (i = 0; i < chain->nr_loads && i < EHPROF_CHAIN_LOADS; i++) {
		enum ehprof_stop_reason stop = ehprof_read(
			f->unwinder, value + (u64)(s64)chain->offset[i],
			i + 1 < chain->nr_loads ? f->word : size, &value);

		f->unwinder->budget -= LOAD_STEPS;
		if (stop) {
			f->stop = stop;
			return 0;
		}
	}
	return (unsigned long)value;
}

static unsigned long field(struct follower *f,
			   const struct ehprof_load_chain *chain, u64 object,
			   unsigned int size)
{
	return chain->nr_loads ? follow(f, chain, object, size) : 0;
}

static u64 next_of(struct follower *f, const struct ehprof_list *list,
		   u64 member)
{
	return field(f, &list->next, member, f->word);
}

static unsigned long first_of(struct follower *f,
			      const struct ehprof_list *list, u64 owner)
{
	return follow(f, &list->first, owner, f->word);
}

static bool move_window(struct follower *f, struct window *window,
			unsigned long object)
{
	const struct ehprof_memory_range *range = &f->unwinder->scratch->range;

	if (object & (sizeof(long) - 1) ||
	    ehprof_range_at(f->unwinder, object) ||
	    range->end - object < OBJECT_BYTES)
		return false;
	window->start = (unsigned long)range->start;
	window->span =
		(unsigned long)(range->end - range->start) - (OBJECT_BYTES - 1);
	window->bias = range->bias;
	return true;
}

/* Whether the fields of @object can be loaded with no further check. */
static __always_inline bool is_near(struct follower *f, struct window *window,
				    unsigned long object)
{
	return !ehprof_rarely(object - window->start >= window->span ||
			      object & (sizeof(long) - 1)) ||
	       move_window(f, window, object);
}

/* A field of @object, into @value. If @near, is_near() has found it in @window. */
#define GET(near, window, object, chain, size, value)                          \
	((near) ? ehprof_try_load(unwinder, (object) + (u32)(chain).offset[0], \
				  ehprof_range_bias(&f->window), size,         \
				  &(value)) :                                  \
		  ((value) = field(f, &(chain), object, size), !f->stop))

#define GET_THREAD(near)                                         \
	(GET(near, frames, thread, layout->key, f->word, key) && \
	 GET(near, frames, thread, layout->threads.next, f->word, next))

/* After a fault all goes by follow(), which avoids further exceptions. */
#define MAY_BE_NEAR(f) ((f)->is_plain && !(f)->unwinder->scratch->faulted)

/* Returns false if the thread has frames that cannot be followed. */
static bool add_list(struct follower *f, u64 thread, u64 call)
{
	const struct ehprof_interp_layout *layout = f->layout;
	struct frame_list list = { first_of(f, &layout->frames, thread), 0,
				   call };

	if (!list.frame)
		return true;
	list.last = field(f, &layout->frames_end, thread, f->word);
	if (f->nr_lists == EHPROF_MAX_INTERP_NESTING ||
	    (layout->frames_end.nr_loads && !list.last))
		return false;
	f->lists[f->nr_lists++] = list;
	return true;
}

/*
 * With @several states, one thread can borrow the state that another made, key and all.
 * Then this fails unless the search is finished, since a lost list would misplace the others.
 */
static bool find_lists(struct follower *f, u64 state, u64 thread_pointer,
		       bool several)
{
	const struct ehprof_interp_layout *layout = f->layout;
	struct ehprof_unwinder *unwinder = f->unwinder;
	bool by_stack = several && layout->calls.first.nr_loads, is_sampled;
	unsigned int sp = ehprof_isa_info(layout->isa)->sp;
	int visits = EHPROF_MAX_INTERP_THREADS + 1;
	struct ehprof_memory_range stack;
	unsigned long thread, next, key, call = 0;

	if (by_stack && ehprof_range_at(unwinder, unwinder->regs.reg[sp]))
		return false;
	stack = unwinder->scratch->range;
	for (; state; state = next_of(f, &layout->states, state)) {
		if (visits-- <= 0 || unwinder->budget <= 0)
			return false;
		for (thread = first_of(f, &layout->threads, state); thread;
		     thread = next) {
			if (visits-- <= 0 || unwinder->budget <= 0)
				return false;
			unwinder->budget -= OBJECT_STEPS;
			if (!(MAY_BE_NEAR(f) &&
			      is_near(f, &f->frames, thread) &&
			      GET_THREAD(true)) &&
			    !GET_THREAD(false))
				return false;
			is_sampled = !layout->key.nr_loads ||
				     thread_pointer - key <= layout->key_slack;
			if (by_stack) {
				call = first_of(f, &layout->calls, thread);
				is_sampled = call >= stack.start &&
					     call < stack.end;
			}
			if (is_sampled && !add_list(f, thread, call))
				return false;
			if (!several && f->nr_lists)
				return true;
		}
	}
	if (f->stop)
		return false;
	/* With nothing to order them by, only the oldest is surely outermost. */
	return by_stack || layout->flags & EHPROF_INTERP_BOUNDARIES ||
	       f->nr_lists <= 2;
}

/* The first boundary from @frame on, or else the last frame looked at. */
static u64 find_boundary(struct follower *f, u64 frame)
{
	const struct ehprof_interp_layout *layout = f->layout;
	int visits = EHPROF_MAX_INTERP_FRAMES;
	u64 next;

	while (visits-- > 0 && f->unwinder->budget > 0 &&
	       follow(f, &layout->frame_flags, frame, 1) !=
		       layout->boundary_flags &&
	       !f->stop && (next = next_of(f, &layout->frames, frame)))
		frame = next;
	return frame;
}

/* The list whose call of the loop is deepest in the native stack, or NULL. */
static struct frame_list *innermost_list(struct follower *f)
{
	const struct ehprof_interp_layout *layout = f->layout;
	struct frame_list *list, *best = NULL;

	for (list = f->lists; list < f->lists + f->nr_lists; list++) {
		if (!list->frame || list->frame == list->last)
			continue;
		if (!list->call && layout->flags & EHPROF_INTERP_BOUNDARIES)
			list->call = find_boundary(f, list->frame);
		if (!best || list->call < best->call)
			best = list;
	}
	return best;
}

/* 0 if a field cannot be read. */
static __always_inline u32 fingerprint(struct follower *f,
				       struct ehprof_unwinder *unwinder,
				       const struct ehprof_load_chain *fields,
				       unsigned long code, const bool near)
{
	unsigned int slot = (code >> 4 ^ code >> 7) % KNOWN_CODES;
	unsigned long a, b, c, d;

	if (f->known_codes[slot] == code)
		return f->known_fingerprints[slot];
	unwinder->budget -= OBJECT_STEPS;
	if ((near && !is_near(f, &f->codes, code)) ||
	    !GET(near, codes, code, fields[0], 4, a) ||
	    !GET(near, codes, code, fields[1], 4, b) ||
	    !GET(near, codes, code, fields[2], 4, c) ||
	    !GET(near, codes, code, fields[3], near ? sizeof(d) : 4, d))
		return 0;
	a = ehprof_fingerprint(ehprof_fingerprint(0, (u32)a), (u32)b);
	a = ehprof_fingerprint((u32)a, (u32)c);
	d += near ? fields[3].offset[1] : 0;
	if (near && (!is_near(f, &f->others, d) ||
		     !ehprof_try_load(unwinder, d,
				      ehprof_range_bias(&f->others), 4, &d)))
		return 0;
	a = ehprof_fingerprint((u32)a, (u32)d);
	f->known_codes[slot] = code;
	return f->known_fingerprints[slot] = (u32)a ?: 1;
}

/* Writes @frame's words to @out. If @near, it fails at anything unusual. */
static __always_inline bool
read_frame(struct follower *f, struct ehprof_unwinder *unwinder,
	   const struct ehprof_interp_layout *layout, unsigned long frame,
	   u64 *out, const bool near)
{
	unsigned long flags = 0, code, position;
	u64 hash;

	if (layout->frame_flags.nr_loads &&
	    !GET(near, frames, frame, layout->frame_flags, 1, flags))
		return false;
	out[0] = (u64)flags << 56;
	out[1] = 0;
	if (flags == layout->boundary_flags &&
	    layout->flags & EHPROF_INTERP_BOUNDARIES)
		return true;
	if (!GET(near, frames, frame, layout->code,
		 near ? sizeof(code) : f->word, code) ||
	    !GET(near, frames, frame, layout->position, 4, position))
		return false;
	out[0] |= near ? code : EHPROF_INTERP_CODE(code);
	hash = fingerprint(f, unwinder, layout->fingerprint_fields, code, near);
	out[1] = hash << 32 | position;
	return hash || !near;
}

/* Reads frames while nothing is unusual, and returns the one that it stops at. */
static ehprof_noinline unsigned long read_near_frames(struct follower *f,
						      unsigned long frame)
{
	const struct ehprof_interp_layout *layout = f->layout;
	struct ehprof_unwinder *unwinder = f->unwinder;
	unsigned long next;
	u64 *out = f->out;

	for (; frame && out != f->limit; frame = next, out += 2) {
		unwinder->budget -= OBJECT_STEPS;
		if (unwinder->budget <= 0 || !is_near(f, &f->frames, frame) ||
		    !GET(true, frames, frame, layout->frames.next, sizeof(next),
			 next) ||
		    next == frame ||
		    !read_frame(f, unwinder, layout, frame, out, true))
			break;
	}
	f->out = out;
	return frame;
}

/* Reads to the list's end, or with @one_call up to the next entry frame. */
static enum ehprof_stop_reason
read_frames(struct follower *f, struct frame_list *list, bool one_call)
{
	const struct ehprof_interp_layout *layout = f->layout;
	unsigned long frame = (unsigned long)list->frame, inner;
	u8 flags;

	do {
		if (!one_call && !list->last && MAY_BE_NEAR(f))
			frame = read_near_frames(f, frame);
		if (!frame || frame == list->last)
			break;
		if (f->out == f->limit)
			return EHPROF_STOP_TOO_DEEP;
		if (f->unwinder->budget <= 0)
			return EHPROF_STOP_BUDGET;
		f->unwinder->budget -= 2 * OBJECT_STEPS;
		inner = frame;
		frame = follow(f, &layout->frames.next, inner, f->word);
		if (f->stop ||
		    !read_frame(f, f->unwinder, layout, inner, f->out, false))
			return f->stop;
		f->stop = EHPROF_STOP_NONE; /* it may have had no fingerprint */
		flags = EHPROF_INTERP_FRAME_FLAGS(f->out[0]);
		f->out += 2;
		frame += frame ? layout->frame_stride : 0;
		if (frame == inner)
			return EHPROF_STOP_NO_PROGRESS;
	} while (!one_call || !ehprof_interp_is_entry(layout, flags));
	list->frame = frame;
	return EHPROF_STOP_OUTERMOST;
}

/* Each turn of the loop adds a frame or ends it, so the room bounds it. */
static enum ehprof_stop_reason merge_lists(struct follower *f)
{
	bool merges = f->nr_lists > 1;
	struct frame_list *list = merges ? innermost_list(f) : f->lists;
	enum ehprof_stop_reason stop;

	while (list && !f->stop) {
		stop = read_frames(f, list, merges);
		if (!merges || stop != EHPROF_STOP_OUTERMOST)
			return stop;
		f->unwinder->budget -= OBJECT_STEPS;
		if (list->call)
			list->call = next_of(f, &f->layout->calls, list->call);
		list = innermost_list(f);
	}
	return f->stop ?: EHPROF_STOP_OUTERMOST;
}

unsigned int ehprof_interp_follow(struct ehprof_unwinder *unwinder,
				  const struct ehprof_interp_layout *layout,
				  const struct ehprof_exec_mapping *mapping,
				  u64 thread_pointer, u64 *words,
				  unsigned int max_words)
{
	u64 root = EHPROF_FRAME(layout->id, layout->anchor) - mapping->bias;
	struct follower f = { .unwinder = unwinder, .layout = layout };
	u64 state;

	/* Another mapping of the file need not lie as far from its data. */
	if (root < mapping->start || root >= mapping->end || !max_words)
		return 0;
	if (layout->flags & EHPROF_INTERP_THREAD_LOCAL)
		root = thread_pointer;

	f.word = ehprof_isa_info(layout->isa)->word_size;
	f.is_plain = is_plain(layout, f.word);
	f.out = words + 1;
	f.limit = f.out + ((max_words - 1) & ~1U);
	state = first_of(&f, &layout->states, root + (u64)layout->root);
	if (!state ||
	    !find_lists(&f, state, thread_pointer,
			next_of(&f, &layout->states, state) || f.stop) ||
	    !f.nr_lists)
		return 0;
	words[0] = EHPROF_INTERP_HEADER(layout->id, merge_lists(&f));
	return f.out > words + 1 ? (unsigned int)(f.out - words) : 0;
}
