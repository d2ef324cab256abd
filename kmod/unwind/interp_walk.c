// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Follows an interpreter's frames. The process chooses every byte that is read
 * and other threads change them meanwhile, so each loop has a fixed bound.
 */
#include "interp_walk.h"
#include "ehprof/records.h"
#include "unwind_internal.h"

/* Frames, code and names each lie in mappings of their own. */
#define NR_WINDOWS 8
#define MAX_KEY_SLACK 8192

/* What is left of the sampled thread's frames in one group. */
struct chain {
	u64 frame, last;
	u64 call; /* where the loop that runs @frame is on the stack, or 0 */
};

struct follower {
	struct ehprof_unwinder *walk;
	const struct ehprof_interp_layout *script;
	unsigned int word;
	enum ehprof_stop_reason end; /* why the last load failed */
	unsigned int nr_chains;
	struct chain chains[EHPROF_MAX_INTERP_NESTING];
	unsigned int nr_windows;
	const struct ehprof_memory_range *window;
	struct ehprof_memory_range windows[NR_WINDOWS];
};

static bool path_is_valid(const struct ehprof_load_chain *path,
			  unsigned int word)
{
	if (!path->nr_loads)
		return !path->size;
	return path->nr_loads <= EHPROF_CHAIN_LOADS && path->size &&
	       path->size <= word && !(path->size & (path->size - 1));
}

static bool list_is_valid(const struct ehprof_list *list, unsigned int word)
{
	return path_is_valid(&list->first, word) &&
	       path_is_valid(&list->next, word);
}

bool ehprof_interp_is_valid(const struct ehprof_interp_layout *script)
{
	const struct ehprof_isa_info *abi = ehprof_isa_info(script->isa);
	unsigned int i;

	if (!abi || script->anchor >> EHPROF_FRAME_OFFSET_BITS ||
	    script->key_slack > MAX_KEY_SLACK || script->unused ||
	    script->flags &
		    ~(EHPROF_INTERP_THREAD_LOCAL | EHPROF_INTERP_BOUNDARIES))
		return false;
	for (i = 0; i < sizeof(script->reserved) / sizeof(u32); i++)
		if (script->reserved[i])
			return false;
	for (i = 0; i < EHPROF_INTERP_FINGERPRINT_FIELDS; i++)
		if (!path_is_valid(&script->fingerprint_fields[i],
				   abi->word_size))
			return false;
	return list_is_valid(&script->states, abi->word_size) &&
	       list_is_valid(&script->threads, abi->word_size) &&
	       list_is_valid(&script->frames, abi->word_size) &&
	       list_is_valid(&script->calls, abi->word_size) &&
	       path_is_valid(&script->key, abi->word_size) &&
	       path_is_valid(&script->frames_end, abi->word_size) &&
	       path_is_valid(&script->code, abi->word_size) &&
	       path_is_valid(&script->position, abi->word_size) &&
	       path_is_valid(&script->frame_flags, abi->word_size);
}

static __always_inline bool holds(const struct ehprof_memory_range *window,
				  u64 address, unsigned int size)
{
	return address >= window->start && address < window->end &&
	       window->end - address >= size;
}

static bool fail(struct follower *f, enum ehprof_stop_reason end)
{
	f->end = end;
	return false;
}

static bool change_window(struct follower *f, u64 address, unsigned int size)
{
	struct ehprof_memory_range found, *slot;
	enum ehprof_stop_reason end;
	unsigned int i;

	for (i = 0; i < f->nr_windows && i < NR_WINDOWS; i++) {
		if (holds(&f->windows[i], address, size)) {
			f->window = &f->windows[i];
			return true;
		}
	}
	end = f->walk->ops->find_memory(f->walk, address, &found);
	if (end)
		return fail(f, end);
	if (!holds(&found, address, size))
		return fail(f, EHPROF_STOP_UNREADABLE);
	slot = &f->windows[f->nr_windows++ % NR_WINDOWS];
	*slot = found;
	f->window = slot;
	return true;
}

/* The code and frames of outer calls lie on pages that nothing touches. */
static bool load_absent(struct follower *f, u64 address, unsigned int size,
			u64 *value)
{
	enum ehprof_stop_reason end =
		ehprof_read_absent(f->walk, address, size, value);

	return !end || fail(f, end);
}

/* Loads 4 or 8 bytes. Nothing that an interpreter keeps is unaligned. */
static __always_inline bool load(struct follower *f, u64 address,
				 unsigned int size, u64 *value)
{
	if (ehprof_rarely(address & (size - 1)))
		return fail(f, EHPROF_STOP_UNREADABLE);
	if (!holds(f->window, address, size) &&
	    !change_window(f, address, size))
		return false;
	return ehprof_load_word((unsigned long)address + f->window->bias, size,
				value) ||
	       load_absent(f, address, size, value);
}

static __always_inline bool follow(struct follower *f,
				   const struct ehprof_load_chain *path,
				   u64 base, u64 *value)
{
	const s32 *offset = path->offset;
	unsigned int left = path->nr_loads;

	*value = base;
	if (!left)
		return true;
	f->walk->budget -= (s32)left;
	while (--left)
		if (!load(f, base + (u64)(s64)*offset++, f->word, &base))
			return false;
	base += (u64)(s64)*offset;
	if (path->size == 8)
		return load(f, base, 8, value);
	if (path->size == 4)
		return load(f, base, 4, value);
	if (!load(f, base & ~3ULL, 4, value))
		return false;
	*value = *value >> 8 * (base & 3) & ((1U << 8 * path->size) - 1);
	return true;
}

/* follow() where speed matters less than size. */
static bool fetch(struct follower *f, const struct ehprof_load_chain *path,
		  u64 base, u64 *value)
{
	return follow(f, path, base, value);
}

static __always_inline bool field(struct follower *f,
				  const struct ehprof_load_chain *path,
				  u64 base, u64 *value)
{
	*value = 0;
	return !path->nr_loads || follow(f, path, base, value);
}

/* The next member, or 0 at the end of a list. If unreadable, 0 with @f->end set. */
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
	const struct ehprof_interp_layout *script = f->script;
	u64 key;

	return !script->key.nr_loads ||
	       (follow(f, &script->key, thread, &key) &&
		thread_pointer - key <= script->key_slack);
}

/* Returns false if the thread has frames that cannot be followed. */
static bool add_chain(struct follower *f, u64 thread, u64 call)
{
	const struct ehprof_interp_layout *script = f->script;
	struct chain chain = { first_of(f, &script->frames, thread), 0, call };

	if (!chain.frame)
		return true;
	if (f->nr_chains == EHPROF_MAX_INTERP_NESTING ||
	    (script->frames_end.nr_loads &&
	     !fetch(f, &script->frames_end, thread, &chain.last)))
		return false;
	f->chains[f->nr_chains++] = chain;
	return true;
}

static bool find_one_chain(struct follower *f, u64 group, u64 thread_pointer)
{
	const struct ehprof_list *threads = &f->script->threads;
	u64 thread = first_of(f, threads, group);
	int visits = EHPROF_MAX_INTERP_THREADS;

	for (; thread && visits-- > 0 && f->walk->budget > 0;
	     thread = next_of(f, threads, thread)) {
		if (is_sampled(f, thread, thread_pointer) &&
		    (!add_chain(f, thread, 0) || f->nr_chains))
			break;
	}
	return f->nr_chains;
}

/*
 * One thread can borrow the state that another made, key and all. Returns false
 * unless the search is finished, since a lost chain would misplace the others.
 */
static bool find_all_chains(struct follower *f, u64 group, u64 thread_pointer)
{
	const struct ehprof_interp_layout *script = f->script;
	const struct ehprof_regs *regs = &f->walk->regs;
	bool by_stack = script->calls.first.nr_loads;
	int visits = EHPROF_MAX_INTERP_THREADS;
	struct ehprof_memory_range stack;
	u64 thread, call;

	if (by_stack &&
	    !change_window(f, regs->reg[ehprof_isa_info(script->isa)->sp], 1))
		return false;
	stack = *f->window;
	for (; group; group = next_of(f, &script->states, group)) {
		if (visits-- <= 0 || f->walk->budget <= 0)
			return false;
		for (thread = first_of(f, &script->threads, group); thread;
		     thread = next_of(f, &script->threads, thread)) {
			if (visits-- <= 0 || f->walk->budget <= 0)
				return false;
			call = by_stack ? first_of(f, &script->calls, thread) :
					  0;
			if ((by_stack ?
				     holds(&stack, call, 1) :
				     is_sampled(f, thread, thread_pointer)) &&
			    !add_chain(f, thread, call))
				return false;
		}
	}
	if (f->end)
		return false;
	/* With nothing to order them by, only the oldest is surely outermost. */
	return by_stack || script->flags & EHPROF_INTERP_BOUNDARIES ||
	       f->nr_chains <= 2;
}

/* The first boundary from @frame on, or else the last frame looked at. */
static u64 find_boundary(struct follower *f, u64 frame)
{
	const struct ehprof_interp_layout *script = f->script;
	int visits = EHPROF_MAX_INTERP_FRAMES;
	u64 mark, next;

	while (visits-- > 0 && f->walk->budget > 0 &&
	       fetch(f, &script->frame_flags, frame, &mark) &&
	       (u8)mark != script->boundary_flags &&
	       fetch(f, &script->frames.next, frame, &next) && next)
		frame = next;
	return frame;
}

/* The chain whose call of the loop is deepest in the native stack, or NULL. */
static struct chain *innermost_chain(struct follower *f)
{
	const struct ehprof_interp_layout *script = f->script;
	struct chain *chain, *best = NULL;

	for (chain = f->chains; chain < f->chains + f->nr_chains; chain++) {
		if (!chain->frame || chain->frame == chain->last)
			continue;
		if (!chain->call && script->flags & EHPROF_INTERP_BOUNDARIES)
			chain->call = find_boundary(f, chain->frame);
		if (!best || chain->call < best->call)
			best = chain;
	}
	return best;
}

static u32 fingerprint(struct follower *f, u64 code)
{
	const struct ehprof_load_chain *path = f->script->fingerprint_fields;
	const struct ehprof_load_chain *end =
		path + EHPROF_INTERP_FINGERPRINT_FIELDS;
	u32 result = 0;
	u64 trait;

	for (; path < end; path++) {
		if (!path->nr_loads)
			continue;
		if (!follow(f, path, code, &trait))
			return 0;
		result = ehprof_fingerprint(result, trait);
	}
	return result;
}

static bool read_frame(struct follower *f, u64 frame, u64 *words)
{
	const struct ehprof_interp_layout *script = f->script;
	u64 mark, code = 0, position = 0;

	if (!field(f, &script->frame_flags, frame, &mark))
		return false;
	if (!(script->flags & EHPROF_INTERP_BOUNDARIES &&
	      (u8)mark == script->boundary_flags) &&
	    !(field(f, &script->code, frame, &code) &&
	      field(f, &script->position, frame, &position)))
		return false;
	words[0] = mark << 56 | EHPROF_INTERP_CODE(code);
	words[1] = (u32)position;
	return true;
}

/* Reads to the chain's end, or with @one_call up to the next entry frame. */
static enum ehprof_stop_reason read_frames(struct follower *f,
					   struct chain *chain, bool one_call,
					   u64 *words, unsigned int room,
					   unsigned int *count)
{
	const struct ehprof_interp_layout *script = f->script;
	u64 frame = chain->frame, known_code = 0, known_fingerprint = 0;

	for (words += 2 * (size_t)*count; frame && frame != chain->last;
	     words += 2) {
		u64 inner = frame, code;

		if (*count == room)
			return EHPROF_STOP_TOO_DEEP;
		if (f->walk->budget <= 0)
			return EHPROF_STOP_BUDGET;
		f->walk->budget--;
		if (!read_frame(f, frame, words))
			return f->end;
		code = EHPROF_INTERP_CODE(words[0]);
		if (code && code != known_code) {
			known_code = code;
			known_fingerprint = fingerprint(f, code);
		}
		if (code)
			words[1] |= known_fingerprint << 32;
		++*count;
		if (!follow(f, &script->frames.next, frame, &frame))
			return f->end;
		if (frame)
			frame += (u64)(s64)script->frame_stride;
		if (frame == inner)
			return EHPROF_STOP_NO_PROGRESS;
		if (one_call &&
		    ehprof_interp_is_entry(script,
					   EHPROF_INTERP_FRAME_FLAGS(words[0])))
			break;
	}
	chain->frame = frame;
	return EHPROF_STOP_OUTERMOST;
}

/* Each turn of the loop adds a frame or ends it, so @room bounds it. */
static enum ehprof_stop_reason merge_chains(struct follower *f, u64 *words,
					    unsigned int room,
					    unsigned int *count)
{
	bool merges = f->nr_chains > 1;
	struct chain *chain = merges ? innermost_chain(f) : f->chains;
	enum ehprof_stop_reason end;

	if (merges && f->end)
		return f->end;
	while (chain) {
		end = read_frames(f, chain, merges, words, room, count);
		if (!merges || end != EHPROF_STOP_OUTERMOST)
			return end;
		f->end = EHPROF_STOP_NONE;
		if (chain->call)
			chain->call =
				next_of(f, &f->script->calls, chain->call);
		chain = innermost_chain(f);
		if (f->end)
			return f->end;
	}
	return EHPROF_STOP_OUTERMOST;
}

unsigned int ehprof_interp_follow(struct ehprof_unwinder *walk,
				  const struct ehprof_interp_layout *script,
				  const struct ehprof_exec_mapping *code,
				  u64 thread_pointer, u64 *words,
				  unsigned int max_words)
{
	static const struct ehprof_memory_range none;
	u64 root = EHPROF_FRAME(script->id, script->anchor) - code->bias;
	struct follower f;
	unsigned int count = 0;
	enum ehprof_stop_reason end;
	u64 group;

	/* Another mapping of the file need not lie as far from its data. */
	if (root < code->start || root >= code->end || !max_words)
		return 0;
	if (script->flags & EHPROF_INTERP_THREAD_LOCAL)
		root = thread_pointer;

	f.walk = walk;
	f.script = script;
	f.word = ehprof_isa_info(script->isa)->word_size;
	f.end = EHPROF_STOP_NONE;
	f.nr_windows = 0;
	f.window = &none;
	f.nr_chains = 0;
	group = first_of(&f, &script->states, root + (u64)script->root);
	if (!group)
		return 0;
	if (next_of(&f, &script->states, group) || f.end ?
		    !find_all_chains(&f, group, thread_pointer) :
		    !find_one_chain(&f, group, thread_pointer))
		return 0;
	if (!f.nr_chains)
		return 0;
	end = merge_chains(&f, words + 1, (max_words - 1) / 2, &count);
	words[0] = EHPROF_INTERP_HEADER(script->id, end);
	return count ? 1 + 2 * count : 0;
}
