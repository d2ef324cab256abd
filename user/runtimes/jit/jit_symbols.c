// SPDX-License-Identifier: GPL-2.0-or-later
/* A tree of the code that is there now, and a list of what it replaced. */
#include "runtimes/jit/jit_symbols.h"

#include <search.h>

#include "util/thread.h"
#include "util/vec.h"

/* A node of the tree or a slot of the list, and what malloc adds. */
#define OVERHEAD_BYTES 48
#define MAX_REPLACED 32768
/* A process can stack up any number of ranges at one address. */
#define MAX_SEARCH_STEPS 1024

/* A place in a circular list. musl has no sys/queue.h. */
struct link {
	struct link *previous, *next;
};

struct range {
	uint64_t start, last;
	/* The name holds from @since_ns on, up to @until_ns. */
	uint64_t since_ns;
	union {
		struct link by_age; /* while it is in the tree */
		struct {
			uint64_t until_ns;
			uint64_t gone_ns; /* by when it was surely replaced */
		};
	};
	uint8_t prologue;
	bool is_stated, was_sampled;
	char name[];
};

struct jit_symbols {
	struct name_holder holder;
	void *tree;
	struct link by_age; /* the oldest first */
	uint64_t horizon_ns;
	bool has_evicted;

	VEC(struct range *) replaced;
	bool is_sorted; /* by start */
	uint64_t longest_replaced, last_gone_ns;
};

static void link_after(struct link *place, struct link *link)
{
	*link = (struct link){ place, place->next };
	place->next->previous = link;
	place->next = link;
}

static void link_remove(const struct link *link)
{
	link->previous->next = link->next;
	link->next->previous = link->previous;
}

/* Ranges that overlap are equal. */
static int compare_overlap(const void *first, const void *second)
{
	const struct range *a = first, *b = second;

	return a->last < b->start ? -1 : a->start > b->last;
}

static int compare_starts(const void *a, const void *b)
{
	return COMPARE((*(struct range *const *)a)->start,
		       (*(struct range *const *)b)->start);
}

static int compare_newest_first(const void *a, const void *b)
{
	return COMPARE((*(struct range *const *)b)->gone_ns,
		       (*(struct range *const *)a)->gone_ns);
}

static struct range *find(struct jit_symbols *names, uint64_t start,
			  uint64_t last)
{
	const struct range key = { .start = start, .last = last };
	struct range **node = tfind(&key, &names->tree, compare_overlap);

	return node ? *node : NULL;
}

static size_t footprint(size_t length)
{
	return sizeof(struct range) + length + OVERHEAD_BYTES;
}

static void range_free(struct jit_symbols *names, struct range *range)
{
	name_budget_give(&names->holder, footprint(strlen(range->name)));
	free(range);
}

static void unlink_range(struct jit_symbols *names, struct range *range)
{
	tdelete(range, &names->tree, compare_overlap);
	link_remove(&range->by_age);
}

static void drop_older_half(struct jit_symbols *names)
{
	size_t kept = names->replaced.count / 2;

	vec_sort(&names->replaced, compare_newest_first);
	names->is_sorted = false;
	while (names->replaced.count > kept)
		range_free(names,
			   names->replaced.items[--names->replaced.count]);
}

/* Replaced code goes first, then the oldest that no sample has shown lately. */
static void evict(struct name_holder *holder, size_t bytes)
{
	struct jit_symbols *names =
		container_of(holder, struct jit_symbols, holder);
	size_t before = holder->bytes;
	struct range *range;

	drop_older_half(names);
	while (before - holder->bytes <= bytes &&
	       names->by_age.next != &names->by_age) {
		range = container_of(names->by_age.next, struct range, by_age);
		if (range->was_sampled) {
			range->was_sampled = false;
			link_remove(&range->by_age);
			link_after(names->by_age.previous, &range->by_age);
		} else {
			unlink_range(names, range);
			range_free(names, range);
			names->has_evicted = true;
		}
	}
}

struct jit_symbols *jit_symbols_new(uid_t uid)
{
	struct jit_symbols *names = xcalloc(1, sizeof(*names));
	LOCKED(&name_budget_lock);

	names->by_age.previous = names->by_age.next = &names->by_age;
	names->horizon_ns = UINT64_MAX;
	names->holder.evict = evict;
	name_budget_join(&names->holder, uid);
	return names;
}

void jit_symbols_free(struct jit_symbols *names)
{
	if (!names)
		return;
	pthread_mutex_lock(&name_budget_lock);
	name_budget_leave(&names->holder);
	pthread_mutex_unlock(&name_budget_lock);
	tdestroy(names->tree, free);
	vec_for_each(range, &names->replaced)
		free(*range);
	vec_free(&names->replaced);
	free(names);
}

struct name_holder *jit_symbols_holder(struct jit_symbols *names)
{
	return &names->holder;
}

static void replace(struct jit_symbols *names, struct range *range,
		    const struct jit_time *time)
{
	unlink_range(names, range);
	if (range->since_ns >= time->earliest_ns) {
		range_free(names, range);
		return;
	}
	range->until_ns = time->earliest_ns;
	range->gone_ns = time->latest_ns;
	if (names->replaced.count == MAX_REPLACED)
		drop_older_half(names);
	vec_push(&names->replaced, range);
	names->is_sorted = false;
	names->longest_replaced =
		MAX(names->longest_replaced, range->last - range->start);
	names->last_gone_ns = MAX(names->last_gone_ns, range->gone_ns);
}

static size_t name_length(const struct jit_entry *entry)
{
	return strnlen(entry->name, MIN(entry->length, JIT_MAX_NAME));
}

static bool is_valid(const struct jit_entry *entry)
{
	return entry->size && entry->start + entry->size - 1 >= entry->start;
}

/* A runtime that writes both files may spell a name differently in each. */
static bool repeats(const struct range *range, const struct jit_entry *entry,
		    const struct jit_time *time)
{
	size_t length = name_length(entry);

	return range->start == entry->start &&
	       range->last - range->start == entry->size - 1 &&
	       ((range->is_stated && !time->is_stated) ||
		(!strncmp(range->name, entry->name, length) &&
		 !range->name[length]));
}

/* The caller puts it in the list by age. */
static struct range *insert(struct jit_symbols *names,
			    const struct jit_entry *entry, bool evict_own)
{
	size_t length = name_length(entry);
	struct range *range;

	if (!name_budget_take(&names->holder, footprint(length), evict_own))
		return NULL;
	range = xcalloc(1, sizeof(*range) + length + 1);
	range->start = entry->start;
	range->last = entry->start + entry->size - 1;
	memcpy(range->name, entry->name, length);
	if (tsearch(range, &names->tree, compare_overlap))
		return range;
	range_free(names, range);
	return NULL;
}

void jit_symbols_add(struct jit_symbols *names, const struct jit_entry *entry,
		     const struct jit_time *time)
{
	uint64_t last = entry->start + entry->size - 1;
	struct range *range;
	bool is_reused;
	LOCKED(&name_budget_lock);

	if (!is_valid(entry))
		return;
	range = find(names, entry->start, last);
	if (range && repeats(range, entry, time))
		return;
	is_reused = range || names->has_evicted;
	for (; range; range = find(names, entry->start, last))
		replace(names, range, time);
	range = name_length(entry) ? insert(names, entry, true) : NULL;
	if (!range)
		return;
	/* The JVM, for one, writes its map long after the code has run. */
	range->since_ns = is_reused || time->is_stated ? time->latest_ns : 0;
	range->is_stated = time->is_stated;
	link_after(names->by_age.previous, &range->by_age);
}

bool jit_symbols_add_older(struct jit_symbols *names,
			   const struct jit_entry *entry,
			   const struct jit_time *time)
{
	struct range *range;
	LOCKED(&name_budget_lock);

	if (!is_valid(entry) || !name_length(entry))
		return true;
	range = find(names, entry->start, entry->start + entry->size - 1);
	if (range) {
		if (!range->since_ns && !repeats(range, entry, time))
			range->since_ns = time->latest_ns;
		return true;
	}
	/* The entry that replaced this one may be among the evicted. */
	range = names->has_evicted ? NULL : insert(names, entry, false);
	if (range)
		link_after(&names->by_age, &range->by_age);
	return range;
}

void jit_symbols_set_horizon(struct jit_symbols *names, uint64_t time_ns)
{
	LOCKED(&name_budget_lock);

	names->horizon_ns = time_ns;
}

/* The first range to leave @address after @time_ns, or NULL. */
static struct range *find_replaced(struct jit_symbols *names, uint64_t address,
				   uint64_t time_ns)
{
	struct range *best = NULL;
	size_t end;

	if (!names->is_sorted)
		vec_sort(&names->replaced, compare_starts);
	names->is_sorted = true;
	end = vec_count_while(range, &names->replaced,
			      (*range)->start <= address);
	for (size_t i = end; i && end - i < MAX_SEARCH_STEPS; i--) {
		struct range *range = names->replaced.items[i - 1];

		if (address - range->start > names->longest_replaced)
			break;
		if (address <= range->last && range->gone_ns > time_ns &&
		    (!best || range->gone_ns < best->gone_ns))
			best = range;
	}
	return best;
}

/* Gives NULL for a time that lies between two names. */
static struct range *find_at(struct jit_symbols *names, uint64_t address,
			     uint64_t time_ns, uint64_t *same_until_ns)
{
	struct range *range = time_ns < names->last_gone_ns ?
				      find_replaced(names, address, time_ns) :
				      NULL;

	*same_until_ns = UINT64_MAX;
	if (range && time_ns >= range->until_ns) {
		*same_until_ns = range->gone_ns;
		return NULL;
	}
	if (range)
		*same_until_ns = range->until_ns;
	else
		range = find(names, address, address);
	if (!range || time_ns >= range->since_ns)
		return range;
	*same_until_ns = range->since_ns;
	return NULL;
}

bool jit_symbols_find(struct jit_symbols *names, uint64_t address,
		      uint64_t time_ns, struct jit_code *code)
{
	struct range *range;
	LOCKED(&name_budget_lock);

	*code = (struct jit_code){ .same_until_ns = UINT64_MAX };
	if (time_ns >= names->horizon_ns && time_ns != JIT_NEWEST)
		return false;
	range = find_at(names, address, time_ns, &code->same_until_ns);
	code->same_until_ns = MIN(code->same_until_ns, names->horizon_ns);
	if (!range)
		return false;
	range->was_sampled = true;
	buf_add_text(&code->name, range->name);
	code->start = range->start;
	code->size = range->last - range->start + 1;
	code->prologue = range->prologue;
	return true;
}

bool jit_symbols_needs_prologue(struct jit_symbols *names, uint64_t address)
{
	const struct range *range;
	LOCKED(&name_budget_lock);

	range = find(names, address, address);
	return !range || range->prologue == JIT_PROLOGUE_UNREAD;
}

void jit_symbols_set_prologue(struct jit_symbols *names, uint64_t address,
			      enum jit_prologue prologue)
{
	struct range *range;
	LOCKED(&name_budget_lock);

	range = find(names, address, address);
	if (range)
		range->prologue = (uint8_t)prologue;
}
