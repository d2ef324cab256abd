// SPDX-License-Identifier: GPL-2.0-or-later
/* Wraps malloc() and its kin, of whichever allocator comes next. */
#include "preload.h"

#define EARLY_ALIGNMENT 16U

EXPORT void *malloc(size_t size);
EXPORT void free(void *block);
static void *first_malloc(size_t size);
static void *first_calloc(size_t count, size_t size);
static void *first_realloc(void *block, size_t size);
static void first_free(void *block);

static struct {
	void *(*malloc)(size_t);
	void *(*calloc)(size_t, size_t);
	void *(*realloc)(void *, size_t);
	void (*free)(void *);
	void *(*memalign)(size_t, size_t);
	void *(*aligned_alloc)(size_t, size_t);
	int (*posix_memalign)(void **, size_t, size_t);
	void *(*valloc)(size_t);
	void *(*pvalloc)(size_t);
	void *(*rallocx)(void *, size_t, int);
	void (*dallocx)(void *, int);
	void (*sdallocx)(void *, size_t, int);
} next = { first_malloc, first_calloc, first_realloc, first_free };

/* dlsym() can allocate, before there is an allocator to pass that on to. */
static char early_memory[1024] __attribute__((aligned(EARLY_ALIGNMENT)));
static size_t early_bytes;
static bool is_resolving;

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
	bucket_counts[bucket_of(block)]++;
	return block;
}

#define RESOLVE(name) (next.name = find_symbol(NEXT_OBJECT, #name))

/* Starting a thread allocates, so there is only one at the first call. */
void allocator_resolve(void)
{
	if (is_resolving)
		return;
	is_resolving = true;
	KEEP_ERRNO;

	RESOLVE(free);
	RESOLVE(realloc);
	RESOLVE(calloc);
	RESOLVE(malloc);
	RESOLVE(memalign);
	RESOLVE(aligned_alloc);
	RESOLVE(posix_memalign);
	RESOLVE(valloc);
}

/* Gives what to put back in the thread's state. */
static size_t pause_counting(void)
{
	size_t remaining = this_thread.remaining;

	allocator_resolve();
	this_thread.remaining = SIZE_MAX;
	return remaining;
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
	block = next.memalign(sizeof(long), 1);
	next.free(block);
	if (block ||
	    !range_has(&this_process.allocator, (uintptr_t)next.memalign))
		return false;
	/* The program's blocks must come by way of this library. */
	before = this_thread.remaining;
	block = malloc(1);
	answer = block && this_thread.remaining != before;
	free(block);
	return answer;
}

/* A name that is not found leaves an error for dlerror(). */
void allocator_resolve_optional(void)
{
	size_t remaining = pause_counting();

	if (is_old_musl())
		next.calloc = old_musl_calloc;
	this_thread.remaining = remaining;
	RESOLVE(pvalloc);
	if (!RESOLVE(dallocx))
		return;
	RESOLVE(sdallocx);
	RESOLVE(rallocx);
}

void *allocator_address(void)
{
	return next.malloc;
}

static void *first_malloc(size_t size)
{
	allocator_resolve();
	return next.malloc == first_malloc ? early_block(size) :
					     next.malloc(size);
}

static void *first_calloc(size_t count, size_t size)
{
	allocator_resolve();
	if (next.calloc != first_calloc)
		return next.calloc(count, size);
	return (count | size) >> 16 ? NULL : early_block(count * size);
}

static void *first_realloc(void *block, size_t size)
{
	allocator_resolve();
	return next.realloc == first_realloc ? early_block(size) :
					       next.realloc(block, size);
}

static void first_free(void *block)
{
	allocator_resolve();
	if (next.free != first_free)
		next.free(block);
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

/* It comes before the real call, after which the address is any thread's. */
bool end_block(void *block)
{
	pool_end_block(blocks_remove(block));
	return !is_early(block);
}

static SLOW_HOOK void *sampled_malloc(size_t size)
{
	/* An allocator may call malloc() as it starts. */
	this_thread.remaining = HEAP_MAX_RATE;
	return sample_block(next.malloc(size), size);
}

EXPORT HOOK void *malloc(size_t size)
{
	return count_bytes(size) ? sampled_malloc(size) : next.malloc(size);
}

static __attribute__((noinline)) void sampled_free(void *block)
{
	if (end_block(block))
		next.free(block);
}

EXPORT void free(void *block)
{
	if (may_be_sampled(block))
		sampled_free(block);
	else
		next.free(block);
}

/* If the product wraps, the call fails. */
EXPORT HOOK void *calloc(size_t count, size_t size)
{
	return COUNTED(next.calloc(count, size), count * size);
}

static SLOW_HOOK void *sampled_realloc(void *old, size_t size)
{
	uint32_t link = blocks_remove(old);
	char *block;

	if (is_early(old)) {
		size_t room =
			early_bytes - (size_t)((char *)old - early_memory);

		block = next.malloc(size);
		if (block)
			__builtin_memcpy(block, old, size < room ? size : room);
		return block;
	}
	block = COUNTED(next.realloc(old, size), size);
	/* With a size of 0, NULL means that the block was freed. */
	if (link && !block && size)
		blocks_insert(old, link);
	else
		pool_end_block(link);
	return block;
}

EXPORT HOOK void *realloc(void *old, size_t size)
{
	return may_be_sampled(old) ? sampled_realloc(old, size) :
				     COUNTED(next.realloc(old, size), size);
}

/* The allocator may have cut @block from a larger one that malloc() gave it. */
static SLOW_HOOK void *count_aligned(void *block, size_t alignment, size_t size,
				     size_t remaining)
{
	if (!block && is_old_musl())
		block = old_musl_memalign(alignment, size);
	this_thread.remaining = remaining;
	return count_bytes(size) ? sample_block(block, size) : block;
}

EXPORT HOOK void *memalign(size_t alignment, size_t size)
{
	size_t remaining = pause_counting();

	return count_aligned(next.memalign(alignment, size), alignment, size,
			     remaining);
}

EXPORT HOOK void *aligned_alloc(size_t alignment, size_t size)
{
	size_t remaining = pause_counting();

	return count_aligned((next.aligned_alloc ?: next.memalign)(alignment,
								   size),
			     alignment, size, remaining);
}

EXPORT HOOK int posix_memalign(void **out, size_t alignment, size_t size)
{
	size_t remaining = pause_counting();
	int code = next.posix_memalign(out, alignment, size);
	void *block = count_aligned(code ? NULL : *out,
				    code == ENOMEM ? alignment : 0, size,
				    remaining);

	if (!block)
		return code;
	*out = block;
	return 0;
}

EXPORT HOOK void *valloc(size_t size)
{
	size_t remaining = pause_counting();

	return count_aligned(next.valloc(size), 0, size, remaining);
}

EXPORT HOOK void *pvalloc(size_t size)
{
	size_t remaining = pause_counting();

	return count_aligned((next.pvalloc ?: next.valloc)(size), 0, size,
			     remaining);
}

/*
 * Other ways to free what malloc() gave. A program that tests whether one exists
 * now finds it, so each must work with any allocator.
 */
EXPORT void cfree(void *block) __attribute__((alias("free")));

EXPORT void free_sized(void *block, size_t size)
{
	free(block);
}

EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size)
{
	free(block);
}

EXPORT HOOK void *rallocx(void *old, size_t size, int flags)
{
	uint32_t link;
	void *block;

	if (!next.rallocx)
		return realloc(old, size);
	link = may_be_sampled(old) ? blocks_remove(old) : 0;
	block = COUNTED(next.rallocx(old, size, flags), size);
	if (link && !block)
		blocks_insert(old, link);
	else
		pool_end_block(link);
	return block;
}

EXPORT void dallocx(void *block, int flags)
{
	if (!next.dallocx)
		free(block);
	else if (!may_be_sampled(block) || end_block(block))
		next.dallocx(block, flags);
}

EXPORT void sdallocx(void *block, size_t size, int flags)
{
	if (!next.sdallocx)
		free(block);
	else if (!may_be_sampled(block) || end_block(block))
		next.sdallocx(block, size, flags);
}
