// SPDX-License-Identifier: GPL-2.0-or-later
/* Counts the anonymous memory that a program maps for itself. */
#include "wrapped.h"

#include <sys/mman.h>

#define FAILED ((void *)-1L)
#define NR_SLOTS 4096
#define NR_UNSAMPLED 509
#define CLAIMED UINT32_MAX
#define LEAVES_OLD_MAPPING 4 /* MREMAP_DONTUNMAP */

/*
 * On a 32-bit machine the offset takes one word in glibc's mmap(), and up to three
 * elsewhere, with padding. All three are passed on.
 */
#if __SIZEOF_LONG__ == 8
#define OFFSET_PARAMETERS long low
#define OFFSET_ARGUMENTS low
#define NO_OFFSET 0
#else
#define OFFSET_PARAMETERS long low, long middle, long high
#define OFFSET_ARGUMENTS low, middle, high
#define NO_OFFSET 0, 0, 0
#endif

typedef void *map_fn(void *address, size_t size, int protection, int flags,
		     int fd, OFFSET_PARAMETERS);

static map_fn *next_mmap, *next_mmap64;

static struct slot {
	uint32_t link; /* 0 if it is free, or CLAIMED while it is being filled */
	struct address_range range;
} slots[NR_SLOTS];
static uint32_t nr_slots_used;
/* Where the latest mappings start that were counted but not sampled. */
static uintptr_t unsampled[NR_UNSAMPLED];

static uintptr_t *unsampled_entry(uintptr_t start)
{
	return &unsampled[(uint32_t)(start >> HEAP_PAGE_SHIFT) % NR_UNSAMPLED];
}

static void resolve_maps(void)
{
	KEEP_ERRNO;

	if (load(&next_mmap64))
		return;
	wrapped_resolve();
	next_mmap = find_symbol(NEXT_OBJECT, "mmap");
	store(&next_mmap64,
	      (map_fn *)find_symbol(NEXT_OBJECT, "mmap64") ?: next_mmap);
}

void *raw_map(void *address, size_t size, int flags, int fd)
{
	void *memory;

	resolve_maps();
	memory = next_mmap(address, size, PROT_READ | PROT_WRITE, flags, fd,
			   NO_OFFSET);
	return memory == FAILED ? NULL : memory;
}

static struct address_range range_at(const void *address, size_t size)
{
	uintptr_t start = (uintptr_t)address;

	return (struct address_range){ start, (start + size + PAGE_BYTES - 1) &
						      -PAGE_BYTES };
}

static uint32_t pages_in(struct address_range range)
{
	uint64_t pages = (range.end - range.start) >> HEAP_PAGE_SHIFT;

	return pages < INT32_MAX ? (uint32_t)pages : INT32_MAX;
}

/* Takes the caller's reference. */
static void track(struct address_range range, uint32_t link)
{
	for (uint32_t i = 0; i < NR_SLOTS; i++) {
		if (load(&slots[i].link) ||
		    !replace(&slots[i].link, 0, CLAIMED))
			continue;
		slots[i].range = range;
		store(&slots[i].link, link);
		raise_to(&nr_slots_used, i + 1);
		return;
	}
	add(&this_process.region->untracked, 1);
	pool_end_block(link);
}

/* Gives the slot's link and its range, if it is in use. */
static uint32_t read_slot(struct slot *slot, struct address_range *range)
{
	uint32_t link = load(&slot->link);

	range->start = load(&slot->range.start);
	range->end = load(&slot->range.end);
	return link != CLAIMED && link == load(&slot->link) ? link : 0;
}

/*
 * A hole in the middle lowers the count of pages but leaves the range. If it is
 * mapped and unmapped again, the count is too low, and never too high.
 */
static void untrack(struct address_range gone)
{
	replace(unsampled_entry(gone.start), gone.start, 0);
	for (uint32_t i = 0; i < load(&nr_slots_used); i++) {
		struct address_range own, both;
		uint32_t link = read_slot(&slots[i], &own);

		both.start = own.start > gone.start ? own.start : gone.start;
		both.end = own.end < gone.end ? own.end : gone.end;
		if (!link || both.start >= both.end)
			continue;
		if ((int32_t)add(&pool_record(link)->pages, -pages_in(both)) <=
		    0) {
			if (replace(&slots[i].link, link, 0))
				pool_end_block(link);
			continue;
		}
		if (both.start == own.start)
			store(&slots[i].range.start, both.end);
		else if (both.end == own.end)
			store(&slots[i].range.end, both.start);
		add(&this_process.region->resizes, 1);
	}
}

static SLOW_HOOK void count_mapping(struct address_range range)
{
	size_t size = range.end - range.start;
	uint32_t rate, link;

	if (!count_bytes(size) || !sampler_draw(size, &rate)) {
		store(unsampled_entry(range.start), range.start);
		return;
	}
	link = sampler_record(size, rate, pages_in(range));
	sampler_publish(link, size, rate);
	if (link)
		track(range, link);
}

static SLOW_HOOK void *note_mapping(void *memory, size_t size, int protection,
				    int flags, void *caller)
{
	struct address_range range = range_at(memory, size);

	if (memory == FAILED)
		return memory;
	/* It replaces a mapping, or follows one that went without a hook. */
	untrack(range);
	/*
	 * What the allocator maps is counted as the program takes it. Older glibc maps
	 * the stacks of threads by this way too.
	 */
	if (flags & MAP_ANONYMOUS && protection != PROT_NONE &&
	    !(flags & (MAP_NORESERVE | MAP_STACK)) && this_process.region &&
	    !range_has(&this_process.allocator, (uintptr_t)caller))
		count_mapping(range);
	return memory;
}

#define DEFINE_MAP(name)                                                      \
	EXPORT map_fn hook_##name __asm__(#name);                             \
	HOOK void *hook_##name(void *address, size_t size, int protection,    \
			       int flags, int fd, OFFSET_PARAMETERS)          \
	{                                                                     \
		resolve_maps();                                               \
		return note_mapping(next_##name(address, size, protection,    \
						flags, fd, OFFSET_ARGUMENTS), \
				    size, protection, flags,                  \
				    __builtin_return_address(0));             \
	}

DEFINE_MAP(mmap)
DEFINE_MAP(mmap64)

int hook_munmap(void *address, size_t size)
{
	wrapped_resolve();
	if (!((uintptr_t)address % PAGE_BYTES))
		untrack(range_at(address, size));
	return NEXT(munmap)(address, size);
}

/* Gives the reference of the mapping that is exactly @range, or 0. */
static uint32_t detach(struct address_range range)
{
	for (uint32_t i = 0; i < load(&nr_slots_used); i++) {
		struct address_range own;
		uint32_t link = read_slot(&slots[i], &own);

		if (link && own.start == range.start && own.end == range.end &&
		    replace(&slots[i].link, link, 0))
			return link;
	}
	return 0;
}

/*
 * It counts as realloc() does. Were the old draw kept, a page that grows to a
 * gigabyte would be missed, or else count thirty times.
 */
HOOK void *hook_mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
	struct address_range range = range_at(old, old_size);
	bool ends_old = old_size && !(flags & LEAVES_OLD_MAPPING);
	uint32_t link = ends_old ? detach(range) : 0;
	bool is_counted =
		link || (ends_old && old &&
			 replace(unsampled_entry(range.start), range.start, 0));
	__builtin_va_list more;
	void *memory;

	wrapped_resolve();
	__builtin_va_start(more, flags);
	memory = NEXT(mremap)(old, old_size, size, flags,
			      __builtin_va_arg(more, void *));
	__builtin_va_end(more);
	if (memory == FAILED) {
		if (link)
			track(range, link);
		else if (is_counted)
			store(unsampled_entry(range.start), range.start);
		return memory;
	}
	pool_end_block(link);
	if (ends_old && !is_counted)
		untrack(range);
	untrack(range_at(memory, size));
	if (is_counted)
		count_mapping(range_at(memory, size));
	return memory;
}

EXPORT_HOOK(munmap, "munmap");
EXPORT_HOOK(mremap, "mremap");

void mappings_forget(void)
{
	while (nr_slots_used)
		slots[--nr_slots_used].link = 0;
}
