// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows an interpreter's frames. The process chooses every byte that is read
 * and other threads change them meanwhile, so each loop has a fixed bound.
 */
#include "interp_walk.h"
#include "ehprof/records.h"
#include "unwind_internal.h"

/* Frames, code and names each lie in mappings of their own. */
#define NR_RANGES 8
#define MAX_KEY_SLACK 8192

/* What is left of the sampled thread's frames in one interpreter state. */
struct frame_list {
	u64 frame, last;
	u64 call; /* where the loop that runs @frame is on the stack, or 0 */
};

struct follower {
	struct ehprof_unwinder *unwinder;
	const struct ehprof_interp_layout *layout;
	unsigned int word, sp_column;
	enum ehprof_stop_reason stop; /* why the last load failed */
	unsigned int nr_lists;
	struct frame_list lists[EHPROF_MAX_INTERP_NESTING];
	unsigned int nr_ranges;
	const struct ehprof_memory_range *range;
	struct ehprof_memory_range ranges[NR_RANGES];
};

static bool chain_is_valid(const struct ehprof_load_chain *chain,
			   unsigned int word)
{
	if (!chain->nr_loads)
		return !chain->size;
	return chain->nr_loads <= EHPROF_CHAIN_LOADS && chain->size &&
	       chain->size <= word && !(chain->size & (chain->size - 1));
}

static bool list_is_valid(const struct ehprof_list *list, unsigned int word)
{
	return chain_is_valid(&list->first, word) &&
	       chain_is_valid(&list->next, word);
}

bool ehprof_interp_is_valid(const struct ehprof_interp_layout *layout)
{
	const struct ehprof_isa_info *isa = ehprof_isa_info(layout->isa);
	unsigned int i;

	if (!isa || layout->anchor >> EHPROF_FRAME_OFFSET_BITS ||
	    layout->key_slack > MAX_KEY_SLACK || layout->unused ||
	    layout->flags &
		    ~(EHPROF_INTERP_THREAD_LOCAL | EHPROF_INTERP_BOUNDARIES))
		return false;
	for (i = 0; i < sizeof(layout->reserved) / sizeof(u32); i++)
		if (layout->reserved[i])
			return false;
	for (i = 0; i < EHPROF_INTERP_FINGERPRINT_FIELDS; i++)
		if (!chain_is_valid(&layout->fingerprint_fields[i],
				    isa->word_size))
			return false;
	return list_is_valid(&layout->states, isa->word_size) &&
	       list_is_valid(&layout->threads, isa->word_size) &&
	       list_is_valid(&layout->frames, isa->word_size) &&
	       list_is_valid(&layout->calls, isa->word_size) &&
	       chain_is_valid(&layout->key, isa->word_size) &&
	       chain_is_valid(&layout->frames_end, isa->word_size) &&
	       chain_is_valid(&layout->code, isa->word_size) &&
	       chain_is_valid(&layout->position, isa->word_size) &&
	       chain_is_valid(&layout->frame_flags, isa->word_size);
}

static __always_inline bool holds(const struct ehprof_memory_range *range,
				  u64 address, unsigned int size)
{
	return address >= range->start && address < range->end &&
	       range->end - address >= size;
}

static bool fail(struct follower *f, enum ehprof_stop_reason stop)
{
	f->stop = stop;
	return false;
}

static bool change_range(struct follower *f, u64 address, unsigned int size)
{
	struct ehprof_memory_range found, *slot;
	enum ehprof_stop_reason stop;
	unsigned int i;

	for (i = 0; i < f->nr_ranges && i < NR_RANGES; i++) {
		if (holds(&f->ranges[i], address, size)) {
			f->range = &f->ranges[i];
			return true;
		}
	}
	stop = f->unwinder->ops->find_memory(f->unwinder, address, &found);
	if (stop)
		return fail(f, stop);
	if (!holds(&found, address, size))
		return fail(f, EHPROF_STOP_UNREADABLE);
	slot = &f->ranges[f->nr_ranges++ % NR_RANGES];
	*slot = found;
	f->range = slot;
	return true;
}

/* The code and frames of outer calls lie on pages that nothing touches. */
static bool load_absent(struct follower *f, u64 address, unsigned int size,
			u64 *value)
{
	enum ehprof_stop_reason stop =
		ehprof_read_absent(f->unwinder, address, size, value);

	return !stop || fail(f, stop);
}

/* Loads 4 or 8 bytes. Nothing that an interpreter keeps is unaligned. */
static __always_inline bool load(struct follower *f, u64 address,
				 unsigned int size, u64 *value)
{
	if (ehprof_rarely(address & (size - 1)))
		return fail(f, EHPROF_STOP_UNREADABLE);
	if (!holds(f->range, address, size) && !change_range(f, address, size))
		return false;
	return ehprof_load_word((unsigned long)address + f->range->bias, size,
				value) ||
	       load_absent(f, address, size, value);
}

static __always_inline bool follow(struct follower *f,
				   const struct ehprof_load_chain *chain,
				   u64 base, u64 *value)
{
	const s32 *offset = chain->offset;
	unsigned int left = chain->nr_loads;

	*value = base;
	if (!left)
		return true;
	f->unwinder->budget -= (s32)left;
	while (--left)
		if (!load(f, base + (u64)(s64)*offset++, f->word, &base))
			return false;
	base += (u64)(s64)*offset;
	if (chain->size == 8)
		return load(f, base, 8, value);
	if (chain->size == 4)
		return load(f, base, 4, value);
	if (!load(f, base & ~3ULL, 4, value))
		return false;
	*value = *value >> 8 * (base & 3) & ((1U << 8 * chain->size) - 1);
	return true;
}

/* follow() where speed matters less than size. */
static bool fetch(struct follower *f, const struct ehprof_load_chain *chain,
		  u64 base, u64 *value)
{
	return follow(f, chain, base, value);
}

static __always_inline bool field(struct follower *f,
				  const struct ehprof_load_chain *chain,
				  u64 base, u64 *value)
{
	*value = 0;
	return !chain->nr_loads || follow(f, chain, base, value);
}

/* The next member, or 0 at the end of a list. If unreadable, 0 with @f->stop set. */
static u64 next_of(struct follower *f, const struct ehprof_list *list,
		   u64 member)
{
	return field(f, &list->next, member, &member) ? member : 0;
}

static u64 first_of(struct follower *f, const struct ehprof_list *list,
		    u64 owner)
{
	return fetch(f, &list->first, owner, &owner) ? owner : 0;
}

static bool is_sampled(struct follower *f, u64 thread, u64 thread_pointer)
{
	const struct ehprof_interp_layout *layout = f->layout;
	u64 key;

	return !layout->key.nr_loads ||
	       (follow(f, &layout->key, thread, &key) &&
		thread_pointer - key <= layout->key_slack);
}

/* Returns false if the thread has frames that cannot be followed. */
static bool add_list(struct follower *f, u64 thread, u64 call)
{
	const struct ehprof_interp_layout *layout = f->layout;
	struct frame_list list = { first_of(f, &layout->frames, thread), 0,
				   call };

	if (!list.frame)
		return true;
	if (f->nr_lists == EHPROF_MAX_INTERP_NESTING ||
	    (layout->frames_end.nr_loads &&
	     !fetch(f, &layout->frames_end, thread, &list.last)))
		return false;
	f->lists[f->nr_lists++] = list;
	return true;
}

static bool find_one_list(struct follower *f, u64 state, u64 thread_pointer)
{
	const struct ehprof_list *threads = &f->layout->threads;
	u64 thread = first_of(f, threads, state);
	int visits = EHPROF_MAX_INTERP_THREADS;

	for (; thread && visits-- > 0 && f->unwinder->budget > 0;
	     thread = next_of(f, threads, thread)) {
		if (is_sampled(f, thread, thread_pointer) &&
		    (!add_list(f, thread, 0) || f->nr_lists))
			break;
	}
	return f->nr_lists;
}

/*
 * One thread can borrow the state that another made, key and all. Returns false
 * unless the search is finished, since a lost list would misplace the others.
 */
static bool find_all_lists(struct follower *f, u64 state, u64 thread_pointer)
{
	const struct ehprof_interp_layout *layout = f->layout;
	const struct ehprof_regs *regs = &f->unwinder->regs;
	bool by_stack = layout->calls.first.nr_loads;
	int visits = EHPROF_MAX_INTERP_THREADS;
	struct ehprof_memory_range stack;
	u64 thread, call;

	if (by_stack && !change_range(f, regs->reg[f->sp_column], 1))
		return false;
	stack = *f->range;
	for (; state; state = next_of(f, &layout->states, state)) {
		if (visits-- <= 0 || f->unwinder->budget <= 0)
			return false;
		for (thread = first_of(f, &layout->threads, state); thread;
		     thread = next_of(f, &layout->threads, thread)) {
			if (visits-- <= 0 || f->unwinder->budget <= 0)
				return false;
			call = by_stack ? first_of(f, &layout->calls, thread) :
					  0;
			if ((by_stack ?
				     holds(&stack, call, 1) :
				     is_sampled(f, thread, thread_pointer)) &&
			    !add_list(f, thread, call))
				return false;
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
	u64 flags, next;

	while (visits-- > 0 && f->unwinder->budget > 0 &&
	       fetch(f, &layout->frame_flags, frame, &flags) &&
	       (u8)flags != layout->boundary_flags &&
	       fetch(f, &layout->frames.next, frame, &next) && next)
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

static u32 fingerprint(struct follower *f, u64 code)
{
	const struct ehprof_load_chain *chain = f->layout->fingerprint_fields;
	const struct ehprof_load_chain *last =
		chain + EHPROF_INTERP_FINGERPRINT_FIELDS;
	u32 result = 0;
	u64 value;

	for (; chain < last; chain++) {
		if (!chain->nr_loads)
			continue;
		if (!follow(f, chain, code, &value))
			return 0;
		result = ehprof_fingerprint(result, value);
	}
	return result;
}

static bool read_frame(struct follower *f, u64 frame, u64 *words)
{
	const struct ehprof_interp_layout *layout = f->layout;
	u64 flags, code = 0, position = 0;

	if (!field(f, &layout->frame_flags, frame, &flags))
		return false;
	if (!(layout->flags & EHPROF_INTERP_BOUNDARIES &&
	      (u8)flags == layout->boundary_flags) &&
	    !(field(f, &layout->code, frame, &code) &&
	      field(f, &layout->position, frame, &position)))
		return false;
	words[0] = flags << 56 | EHPROF_INTERP_CODE(code);
	words[1] = (u32)position;
	return true;
}

/* Reads to the list's end, or with @one_call up to the next entry frame. */
static enum ehprof_stop_reason
read_frames(struct follower *f, struct frame_list *list, bool one_call,
	    u64 *words, unsigned int room, unsigned int *count)
{
	const struct ehprof_interp_layout *layout = f->layout;
	u64 frame = list->frame, known_code = 0, known_fingerprint = 0;

	for (words += 2 * (size_t)*count; frame && frame != list->last;
	     words += 2) {
		u64 inner = frame, code;

		if (*count == room)
			return EHPROF_STOP_TOO_DEEP;
		if (f->unwinder->budget <= 0)
			return EHPROF_STOP_BUDGET;
		f->unwinder->budget--;
		if (!read_frame(f, frame, words))
			return f->stop;
		code = EHPROF_INTERP_CODE(words[0]);
		if (code && code != known_code) {
			known_code = code;
			known_fingerprint = fingerprint(f, code);
		}
		if (code)
			words[1] |= known_fingerprint << 32;
		++*count;
		if (!follow(f, &layout->frames.next, frame, &frame))
			return f->stop;
		if (frame)
			frame += (u64)(s64)layout->frame_stride;
		if (frame == inner)
			return EHPROF_STOP_NO_PROGRESS;
		if (one_call &&
		    ehprof_interp_is_entry(layout,
					   EHPROF_INTERP_FRAME_FLAGS(words[0])))
			break;
	}
	list->frame = frame;
	return EHPROF_STOP_OUTERMOST;
}

/* Each turn of the loop adds a frame or ends it, so @room bounds it. */
static enum ehprof_stop_reason merge_lists(struct follower *f, u64 *words,
					   unsigned int room,
					   unsigned int *count)
{
	bool merges = f->nr_lists > 1;
	struct frame_list *list = merges ? innermost_list(f) : f->lists;
	enum ehprof_stop_reason stop;

	if (merges && f->stop)
		return f->stop;
	while (list) {
		stop = read_frames(f, list, merges, words, room, count);
		if (!merges || stop != EHPROF_STOP_OUTERMOST)
			return stop;
		f->stop = EHPROF_STOP_NONE;
		if (list->call)
			list->call = next_of(f, &f->layout->calls, list->call);
		list = innermost_list(f);
		if (f->stop)
			return f->stop;
	}
	return EHPROF_STOP_OUTERMOST;
}

unsigned int ehprof_interp_follow(struct ehprof_unwinder *unwinder,
				  const struct ehprof_interp_layout *layout,
				  const struct ehprof_exec_mapping *mapping,
				  u64 thread_pointer, u64 *words,
				  unsigned int max_words)
{
	static const struct ehprof_memory_range none;
	u64 root = EHPROF_FRAME(layout->id, layout->anchor) - mapping->bias;
	const struct ehprof_isa_info *isa = ehprof_isa_info(layout->isa);
	struct follower f;
	unsigned int count = 0;
	enum ehprof_stop_reason stop;
	u64 state;

	/* Another mapping of the file need not lie as far from its data. */
	if (root < mapping->start || root >= mapping->end || !max_words)
		return 0;
	if (layout->flags & EHPROF_INTERP_THREAD_LOCAL)
		root = thread_pointer;

	f.unwinder = unwinder;
	f.layout = layout;
	f.word = isa->word_size;
	f.sp_column = isa->sp;
	f.stop = EHPROF_STOP_NONE;
	f.nr_ranges = 0;
	f.range = &none;
	f.nr_lists = 0;
	state = first_of(&f, &layout->states, root + (u64)layout->root);
	if (!state)
		return 0;
	if (next_of(&f, &layout->states, state) || f.stop ?
		    !find_all_lists(&f, state, thread_pointer) :
		    !find_one_list(&f, state, thread_pointer))
		return 0;
	if (!f.nr_lists)
		return 0;
	stop = merge_lists(&f, words + 1, (max_words - 1) / 2, &count);
	words[0] = EHPROF_INTERP_HEADER(layout->id, stop);
	return count ? 1 + 2 * count : 0;
}
