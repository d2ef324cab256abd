// SPDX-License-Identifier: GPL-2.0-or-later
/* Wraps malloc() and its kin, of whichever allocator comes next. */
#include "wrapped.h"

#define EARLY_ALIGNMENT 16U
/* jemalloc's flags name an arena from this bit on. */
#define MALLOCX_ARENA_SHIFT 20

/* dlsym() can allocate, before there is an allocator to pass that on to. */
static char early_memory[1024] __attribute__((aligned(EARLY_ALIGNMENT)));
static size_t early_bytes;

static bool is_early(const void *block)
{
	return (uintptr_t)block - (uintptr_t)early_memory < early_bytes;
}

static void *early_block(size_t size)
{
	char *block = early_memory + early_bytes;

	if (size >= sizeof(early_memory) - early_bytes)
		return NULL;
	early_bytes += (size + EARLY_ALIGNMENT) & -EARLY_ALIGNMENT;
	/* That sends free() down the slow path. */
	bucket_sums[bucket_of(block)] += tag_of(block);
	return block;
}

void *first_malloc(size_t size)
{
	wrapped_resolve();
	return next[NEXT_malloc] == first_malloc ? early_block(size) :
						   NEXT(malloc)(size);
}

void first_free(void *block)
{
	wrapped_resolve();
	if (next[NEXT_free] != first_free)
		NEXT(free)(block);
}

/*
 * For a call that may reach another hook, which must not count the block too. Gives
 * what to put back in the thread's state.
 */
INLINE size_t pause_counting(void)
{
	size_t remaining = this_thread.remaining;

	this_thread.remaining = SIZE_MAX;
	return remaining;
}

SLOW_HOOK void *sample_block(void *block, size_t size)
{
	uint32_t rate, link;

	if (!sampler_draw(size, &rate) || !block)
		return block;
	link = sampler_record(size, rate, 0);
	sampler_publish(link, size, rate);
	blocks_insert(block, link);
	return block;
}

static SLOW_HOOK void *count_block(void *block, size_t size)
{
	return count_bytes(size) ? sample_block(block, size) : block;
}

static SLOW_HOOK void *sampled_malloc(size_t size)
{
	/* An allocator may call malloc() as it starts. */
	this_thread.remaining = HEAP_MAX_RATE;
	return sample_block(NEXT(malloc)(size), size);
}

HOOK void *hook_malloc(size_t size)
{
	return count_bytes(size) ? sampled_malloc(size) : NEXT(malloc)(size);
}

/* The block ends before the real call, after which the address is any thread's. */
static NOINLINE void sampled_free(void *block)
{
	pool_end_block(blocks_remove(block));
	if (!is_early(block))
		NEXT(free)(block);
}

void hook_free(void *block)
{
	if (may_be_sampled(block))
		sampled_free(block);
	else
		NEXT(free)(block);
}

static SLOW_HOOK void *paused_calloc(size_t count, size_t size)
{
	size_t remaining = pause_counting();
	void *block = NULL;

	if (rarely(!next[NEXT_calloc]))
		wrapped_resolve();
	if (next[NEXT_calloc])
		block = NEXT(calloc)(count, size);
	else if (!((count | size) >> 16))
		block = early_block(count * size);
	this_thread.remaining = remaining;
	return block;
}

static void *realloc_early(char *old, size_t size)
{
	size_t room = early_bytes - (size_t)(old - early_memory);
	void *block = NEXT(malloc)(size);

	if (block && old)
		__builtin_memcpy(block, old, size < room ? size : room);
	return block;
}

/* Ends the old block if it was sampled, and leaves the new one uncounted. */
static SLOW_HOOK void *move_block(void *old, size_t size, int flags,
				  enum wrapped which)
{
	uint32_t link = may_be_sampled(old) ? blocks_remove(old) : 0;
	size_t remaining = pause_counting();
	void *block;

	if (rarely(!next[which]))
		wrapped_resolve();
	if (rarely(is_early(old) || !next[which]))
		block = realloc_early(old, size);
	else
		block = ((__typeof__(hook_rallocx) *)next[which])(old, size,
								  flags);
	this_thread.remaining = remaining;
	/* With a size of 0, NULL means that the block was freed. */
	if (link && !block && size)
		blocks_insert(old, link);
	else if (link)
		pool_end_block(link);
	return block;
}

static SLOW_HOOK void *paused_realloc(void *old, size_t size)
{
	return move_block(old, size, 0, NEXT_realloc);
}

/* The real functions, where those are known not to call malloc(), as musl's do. */
static void *(*unsampled_calloc)(size_t count, size_t size) = paused_calloc;
static void *(*unsampled_realloc)(void *old, size_t size) = paused_realloc;

void allocator_choose_fast_paths(void)
{
	const struct address_range *code = &this_process.allocator;

	if ((allocator_is_glibc() || next[NEXT_mallocx] ||
	     next[NEXT_tc_free_sized]) &&
	    range_has(code, (uintptr_t)next[NEXT_calloc]) &&
	    range_has(code, (uintptr_t)next[NEXT_realloc])) {
		unsampled_calloc = NEXT(calloc);
		unsampled_realloc = NEXT(realloc);
	}
}

static SLOW_HOOK void *sampled_calloc(size_t count, size_t size)
{
	return sample_block(paused_calloc(count, size), count * size);
}

/* If the product wraps, the call fails. */
HOOK void *hook_calloc(size_t count, size_t size)
{
	return count_bytes(count * size) ? sampled_calloc(count, size) :
					   unsampled_calloc(count, size);
}

static SLOW_HOOK void *sampled_realloc(void *old, size_t size)
{
	return sample_block(paused_realloc(old, size), size);
}

HOOK void *hook_realloc(void *old, size_t size)
{
	if (count_bytes(size))
		return sampled_realloc(old, size);
	if (may_be_sampled(old))
		return paused_realloc(old, size);
	return unsampled_realloc(old, size);
}

/* It is settled at the start, when no other thread can use up the memory. */
static bool is_old_musl(void)
{
	static bool is_known, answer;
	size_t before;
	void *block;

	if (is_known)
		return answer;
	is_known = true;
	process_start();
	this_thread.remaining = SIZE_MAX;
	block = NEXT(memalign)(sizeof(long), 1);
	NEXT(free)(block);
	if (block ||
	    !range_has(&this_process.allocator, (uintptr_t)next[NEXT_memalign]))
		return false;
	/* The program's blocks must come by way of this library. */
	before = this_thread.remaining;
	block = malloc(1);
	answer = block && this_thread.remaining != before;
	free(block);
	return answer;
}

void allocator_detect_old_musl(void)
{
	size_t remaining = pause_counting();

	if (is_old_musl())
		next[NEXT_calloc] = old_musl_calloc;
	this_thread.remaining = remaining;
}

/* The allocator may cut such a block from a larger one that malloc() gives it. */
static SLOW_HOOK void *aligned_block(size_t first, size_t size,
				     enum wrapped which)
{
	size_t remaining = pause_counting();
	void *block;

	wrapped_resolve();
	block = ((wrapped_fn *)next[which])(first, size, 0);
	if (!block && which <= NEXT_aligned_alloc && is_old_musl())
		block = old_musl_memalign(first, size);
	this_thread.remaining = remaining;
	return count_block(block, size);
}

HOOK void *hook_memalign(size_t alignment, size_t size)
{
	return aligned_block(alignment, size, NEXT_memalign);
}

HOOK void *hook_aligned_alloc(size_t alignment, size_t size)
{
	return aligned_block(alignment, size, NEXT_aligned_alloc);
}

HOOK void *hook_valloc(size_t size)
{
	return aligned_block(size, size, NEXT_valloc);
}

HOOK void *hook_pvalloc(size_t size)
{
	return aligned_block(size, size, NEXT_pvalloc);
}

HOOK int hook_posix_memalign(void **out, size_t alignment, size_t size)
{
	size_t remaining = pause_counting();
	void *block = NULL;
	int code;

	wrapped_resolve();
	code = NEXT(posix_memalign)(out, alignment, size);
	if (code == ENOMEM && is_old_musl() &&
	    (block = old_musl_memalign(alignment, size))) {
		*out = block;
		code = 0;
	}
	this_thread.remaining = remaining;
	if (!code)
		count_block(*out, size);
	return code;
}

HOOK void *hook_tc_malloc_skip_new_handler(size_t size)
{
	return count_block(NEXT(tc_malloc_skip_new_handler)(size), size);
}

/* A program can drop all blocks of an arena of its own at once, with no free. */
static SLOW_HOOK void *count_unless_in_arena(void *block, size_t size,
					     int flags)
{
	return flags >> MALLOCX_ARENA_SHIFT ? block : count_block(block, size);
}

HOOK void *hook_mallocx(size_t size, int flags)
{
	return count_unless_in_arena(NEXT(mallocx)(size, flags), size, flags);
}

HOOK void *hook_rallocx(void *old, size_t size, int flags)
{
	return count_unless_in_arena(move_block(old, size, flags, NEXT_rallocx),
				     size, flags);
}

/* It resizes in place, and gives the size that the block then has. */
HOOK size_t hook_xallocx(void *block, size_t size, size_t extra, int flags)
{
	size_t result = NEXT(xallocx)(block, size, extra, flags);

	if (result < size)
		return result;
	pool_end_block(blocks_remove(block));
	count_unless_in_arena(block, result, flags);
	return result;
}

EXPORT_HOOK(malloc, "malloc");
EXPORT_HOOK(free, "free");
EXPORT_HOOK(calloc, "calloc");
EXPORT_HOOK(realloc, "realloc");
EXPORT_HOOK(memalign, "memalign");
EXPORT_HOOK(aligned_alloc, "aligned_alloc");
EXPORT_HOOK(posix_memalign, "posix_memalign");
EXPORT_HOOK(valloc, "valloc");
