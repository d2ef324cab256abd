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

#pragma GCC visibility push(hidden)

#define EXPORT __attribute__((visibility("default")))
/* A reader cuts each stack after the frames of these functions. */
#define HOOK __attribute__((section("ehprof_hooks")))
#define SLOW_HOOK HOOK __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))
#define rarely(condition) __builtin_expect(!!(condition), 0)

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
void process_start(void);
/* False in a child that has not run its fork handler, and has its parent's file. */
bool process_owns_region(void);

INLINE struct heap_map_list *region_list(struct heap_header *region,
					 enum heap_list which)
{
	return (struct heap_map_list *)((char *)region + HEAP_LISTS_OFFSET) +
	       which;
}

/* handover.c. Those that make a descriptor give -1 if they fail. */
void handover_configure(const char *variable);
int handover_connect(void);
int handover_make_file(size_t size);
bool handover_send(int connection, int file);

/* proc_self.c */
/* The number after @key in a small file, or 0. */
unsigned long proc_number(const char *path, const char *key);
unsigned long parse_decimal(const char **text);
/* What follows @prefix, or NULL. */
const char *skip_prefix(const char *text, const char *prefix);
uint64_t proc_limit(int resource);
void proc_read_name(char name[16]);
void proc_list_code(enum heap_list which);

/* allocator_hooks.c */
void allocator_resolve(void);
void allocator_resolve_optional(void);
void *allocator_address(void);

/* old_musl.c */
void *old_musl_memalign(size_t alignment, size_t size);
void *old_musl_calloc(size_t count, size_t size);

/* cxx_hooks.c */
void cxx_resolve(void);

/* mapping_hooks.c */
/* Readable and writable memory that is not counted, or NULL. */
void *raw_map(void *address, size_t size, int flags, int fd);
void mappings_forget(void);

/* sampler.c */
void sampler_seed(uint32_t noise);
/* Says whether an allocation that has used up the thread's bytes is sampled. */
bool sampler_draw(size_t size, uint32_t *rate);
/* Returns a link with one reference for the caller, or 0. */
uint32_t sampler_record(size_t size, uint32_t rate, uint32_t pages);
void sampler_publish(uint32_t link, size_t size, uint32_t rate);
/* For a region that is all zero. */
void sampler_start_region(struct heap_header *header);

/* record_pool.c. A link is a record's first chunk plus one. */
uint32_t pool_take(uint32_t nr_chunks);
struct heap_record *pool_record(uint32_t link);
uint32_t *pool_live_word(uint32_t link);
void pool_put(uint32_t link);
/* Marks the block as freed, and drops its reference. */
void pool_end_block(uint32_t link);
/* By how many bits the rate backs off, as the pool fills. */
unsigned int pool_pressure(void);
/* Gives up the unused end of the pool, and returns how many chunks are left. */
uint32_t pool_shrink(void);
void pool_forget(void);

/* block_table.c: the sampled blocks, by address. */
#define BUCKET_BITS (sizeof(long) == 8 ? 13 : 12)
extern uint32_t bucket_counts[1 << BUCKET_BITS];

INLINE uint32_t bucket_of(const void *block)
{
	return (uint32_t)(uintptr_t)block * 0x9e3779b1U >> (32 - BUCKET_BITS);
}

INLINE bool may_be_sampled(const void *block)
{
	return rarely(bucket_counts[bucket_of(block)]);
}

/* Takes the caller's reference, also if there is no room. */
void blocks_insert(const void *block, uint32_t link);
/* Gives the table's reference, or 0. */
uint32_t blocks_remove(const void *block);
void blocks_forget(void);

/* These are in allocator_hooks.c, for the hooks of C++ too. */
void *sample_block(void *block, size_t size);
/* Returns false if @block is not the allocator's to free. */
bool end_block(void *block);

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

/*
 * Counts the block that @call returns, unless that went through another hook and
 * was counted there, as libstdc++'s new and musl's calloc() do. It keeps no state
 * meanwhile, since @call may throw.
 */
#define COUNTED(call, size)                                            \
	__extension__({                                                \
		size_t before_ = this_thread.remaining;                \
		void *block_ = (call);                                 \
		this_thread.remaining == before_ &&count_bytes(size) ? \
			sample_block(block_, size) :                   \
			block_;                                        \
	})

#pragma GCC visibility pop

#endif
