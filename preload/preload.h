/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the files of libehprof-heap.so share. It runs inside other people's
 * programs, so:
 *
 * - It has no thread, lock, signal handler or lasting descriptor. Every change to
 *   its state is one atomic step, so a signal handler or a fork may come anywhere.
 * - It leaves errno as the call that it wraps has set it.
 * - Taking a sample makes no system call but a clock's and getpid(), and none at
 *   all once the program has asked for a seccomp filter.
 * - It is linked to no C library, and uses only what glibc 2.17 and musl have in
 *   the same form. One file then serves both.
 */
#ifndef EHPROF_PRELOAD_H
#define EHPROF_PRELOAD_H

/* A distribution's flags would rename the functions that are wrapped here. */
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#undef _FORTIFY_SOURCE

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>

#include "ehprof/heap_region.h"

long syscall(long number, ...);
/* The label passes over the renaming that musl's headers do. */
void *find_symbol(void *handle, const char *name) __asm__("dlsym");
#define NEXT_OBJECT ((void *)-1L)
extern char **environ;
unsigned long getauxval(unsigned long type);
/* These are the program's, which need not be the hooks. */
void *malloc(size_t size);
void *memalign(size_t alignment, size_t size);
void free(void *block);

struct dl_phdr_info;

#pragma GCC visibility push(hidden)

/* All files but new_hooks.c are compiled as one, which makes the library smaller. */
#ifdef ONE_UNIT
#define INTERNAL static
#else
#define INTERNAL
#endif
#define EXPORT __attribute__((visibility("default")))
/* A reader cuts each stack after the frames of these functions. */
#define HOOK __attribute__((section("ehprof_hooks")))
#define NOINLINE __attribute__((noinline))
#define SLOW_HOOK HOOK NOINLINE
#define INLINE static inline __attribute__((always_inline))
#define rarely(condition) __builtin_expect(!!(condition), 0)

#define PAGE_BYTES (1UL << HEAP_PAGE_SHIFT) /* the least on any machine */

#define load(pointer) __atomic_load_n(pointer, __ATOMIC_ACQUIRE)
#define store(pointer, value) __atomic_store_n(pointer, value, __ATOMIC_RELEASE)
#define add(pointer, value) __atomic_add_fetch(pointer, value, __ATOMIC_ACQ_REL)
#define exchange(pointer, value) \
	__atomic_exchange_n(pointer, value, __ATOMIC_ACQ_REL)
#define replace(pointer, old, value) \
	__sync_bool_compare_and_swap(pointer, old, value)

INLINE void restore_errno(const int *saved)
{
	errno = *saved;
}

#define KEEP_ERRNO \
	__attribute__((cleanup(restore_errno), unused)) int errno_ = errno

struct address_range {
	uintptr_t start, end;
};

INLINE bool range_has(const struct address_range *range, uintptr_t address)
{
	return address - range->start < range->end - range->start;
}

struct thread_state {
	size_t remaining; /* an allocation of more bytes than this is sampled */
	uint32_t rate; /* by which that was drawn; 0 before the first draw */
	bool is_forking;
	struct address_range stack; /* all of it is readable */
};

extern __thread struct thread_state this_thread
	__attribute__((tls_model("initial-exec")));

/* process.c */
struct process_state {
	struct heap_header *region; /* NULL if nothing is sampled */
	uint32_t nr_chunks;
	uint32_t rate; /* while no reader asks for another */
	uint32_t unloading; /* calls of dlclose() that are under way */
	long owner; /* the pid, if a child would share the region */
	bool is_sandboxed;
	size_t tls_bytes;
	struct address_range allocator; /* the code of the real malloc() */
};

extern struct process_state this_process;
/* Does nothing after its first success, which comes before any thread starts. */
INTERNAL void process_start(void);
/* False in a child that has not run its fork handler, and has its parent's file. */
INTERNAL bool process_owns_region(void);
/* The header of the loaded segment that holds @address, or NULL. */
INTERNAL const void *object_segment_at(const struct dl_phdr_info *object,
				       uintptr_t address);
INTERNAL bool allocator_is_glibc(void);

INLINE struct heap_map_list *region_list(struct heap_header *region,
					 enum heap_list which)
{
	return (struct heap_map_list *)((char *)region + HEAP_LISTS_OFFSET) +
	       which;
}

/* handover.c. Those that make a descriptor give -1 if they fail. */
INTERNAL void handover_configure(const char *variable);
INTERNAL int handover_connect(void);
INTERNAL int handover_make_file(size_t size);
INTERNAL bool handover_send(int connection, int file);

/* proc_self.c */
/* The number after @key in a small file, or 0. */
INTERNAL unsigned long proc_number(const char *path, const char *key);
INTERNAL unsigned long parse_decimal(const char **text);
/* What follows @prefix, or NULL. */
INTERNAL const char *skip_prefix(const char *text, const char *prefix);
INTERNAL uint64_t proc_limit(int resource);
/* Gives a descriptor for proc_write_word(), or -1. */
INTERNAL long proc_open_memory(void);
/* Changes a word of this process, even a read-only one. */
INTERNAL bool proc_write_word(long memory, const uintptr_t *word,
			      uintptr_t value);
INTERNAL void proc_read_name(char name[16]);
INTERNAL void proc_list_code(enum heap_list which);

/* old_musl.c */
INTERNAL void *old_musl_memalign(size_t alignment, size_t size);
INTERNAL void *old_musl_calloc(size_t count, size_t size);

/* mapping_hooks.c */
/* Readable and writable memory that is not counted, or NULL. */
INTERNAL void *raw_map(void *address, size_t size, int flags, int fd);
INTERNAL void mappings_forget(void);

/* sampler.c */
INTERNAL void sampler_seed(uint32_t noise);
/* Says whether an allocation that has used up the thread's bytes is sampled. */
INTERNAL bool sampler_draw(size_t size, uint32_t *rate);
/* Returns a link with one reference for the caller, or 0. */
INTERNAL uint32_t sampler_record(size_t size, uint32_t rate, uint32_t pages);
INTERNAL void sampler_publish(uint32_t link, size_t size, uint32_t rate);
/* For a region that is all zero. */
INTERNAL void sampler_start_region(struct heap_header *header);

/* record_pool.c. A link is a record's first chunk plus one. */
INTERNAL uint32_t pool_take(uint32_t nr_chunks);
INTERNAL struct heap_record *pool_record(uint32_t link);
INTERNAL uint32_t *pool_live_word(uint32_t link);
INTERNAL void pool_put(uint32_t link);
/* Marks the block as freed, and drops its reference. */
INTERNAL void pool_end_block(uint32_t link);
/* By how many bits the rate backs off, as the pool fills. */
INTERNAL unsigned int pool_pressure(void);
/* Gives up the unused end of the pool, and returns how many chunks are left. */
INTERNAL uint32_t pool_shrink(void);
INTERNAL void pool_forget(void);
/* Atomically makes *@word at least @least. */
INTERNAL void raise_to(uint32_t *word, uint32_t least);

/* block_table.c: the sampled blocks, by address. */
#define BUCKET_BITS (sizeof(long) == 8 ? 13 : 12)
/* For each bucket, the sum of its blocks' tags. */
extern uint32_t bucket_sums[1 << BUCKET_BITS];

INLINE uint32_t bucket_of(const void *block)
{
	return (uint32_t)(uintptr_t)block * 0x9e3779b1U >> (32 - BUCKET_BITS);
}

/* The low byte of a sum of these is a count, and the rest is from the addresses. */
INLINE uint32_t tag_of(const void *block)
{
	return (uint32_t)(uintptr_t)block >> 3 << 8 | 1;
}

/* The second look is for a busy address that shares a bucket with a lasting block. */
INLINE bool may_be_sampled(const void *block)
{
	uint32_t *sum = &bucket_sums[bucket_of(block)], seen;

	if (!rarely(*sum))
		return false;
	seen = __atomic_load_n(sum, __ATOMIC_RELAXED);
	return (uint8_t)seen != 1 || seen == tag_of(block);
}

/* Takes the caller's reference, also if there is no room. */
INTERNAL void blocks_insert(const void *block, uint32_t link);
/* Gives the table's reference, or 0. */
INTERNAL uint32_t blocks_remove(const void *block);
INTERNAL void blocks_forget(void);

/* Returns true if the thread's bytes are used up. */
INLINE bool count_bytes(size_t size)
{
#ifdef __x86_64__
	/* Compilers make six instructions of these two. */
	__asm__ goto("sub %1, %0; jb %l[used_up]"
		     :
		     : "m"(this_thread.remaining), "r"(size)
		     : "memory", "cc"
		     : used_up);
	return false;
used_up:
	return true;
#else
	size_t before = this_thread.remaining;

	this_thread.remaining = before - size;
	return rarely(before < size);
#endif
}

#pragma GCC visibility pop

#endif
