/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The memory in which libehprof-heap.so keeps a process's samples. It has one
 * layout for 32- and 64-bit programs:
 *
 *   struct heap_header
 *   struct heap_map_list    HEAP_NR_LISTS of them
 *   struct heap_ring_entry  the latest samples, freed or not, by serial number
 *   uint32_t live[]         for each chunk, the serial of a block that is in use
 *   chunks                  each record takes a run of them
 *
 * A free only clears a word of live[], so no slow reader can miss one. The library
 * never waits for a reader, and there may be any number of them.
 */
#ifndef EHPROF_HEAP_REGION_H
#define EHPROF_HEAP_REGION_H

#include <stdint.h>

#define HEAP_LIBRARY_NAME "libehprof-heap.so"
#define HEAP_MAGIC 0x3170616568706865ULL /* it changes with the layout */

#define HEAP_RATE_VARIABLE "EHPROF_HEAP_RATE"
/* "UID FILTERED TOKEN NAME": the socket of a reader that started the command. */
#define HEAP_READER_VARIABLE "EHPROF_HEAP_READER"
#define HEAP_TOKEN_BYTES 16

#define HEAP_DEFAULT_RATE (128U << 10)
#define HEAP_MAX_RATE (64U << 20)

#define HEAP_CHUNK_BYTES 512U
#define HEAP_MIN_CHUNKS 2048U
#define HEAP_MAX_CHUNKS 131072U
#define HEAP_MAX_RECORD_CHUNKS 64U
#define HEAP_MAX_STACK_BYTES (128U << 10)
#define HEAP_NR_REGS 14
#define HEAP_WEIGHT_UNIT 16U
#define HEAP_PAGE_SHIFT 12

/* In the library's data, where a reader looks for it. */
struct heap_anchor {
	uint64_t magic, region;
};

/* The program's calls of malloc() do not come to the library. */
#define HEAP_OWN_ALLOCATOR 0x1
/* A reader has been sent the region's file. */
#define HEAP_HANDED_OVER 0x2
/* Only calls by the allocator's standard names come to the library. */
#define HEAP_NOT_REDIRECTED 0x4

/* The only part that a reader writes. */
struct heap_lease {
	uint32_t seconds; /* the lease ends if this stands still */
	uint32_t rate; /* the mean distance between samples, in bytes */
	uint32_t read; /* the last serial that was read */
	uint32_t released; /* freed blocks up to this one need not be kept */
};

struct heap_header {
	uint64_t magic;
	uint64_t hooks_start,
		hooks_end; /* the code whose frames are left out */
	uint64_t pointer_mask; /* as in struct ehprof_regs */
	uint32_t isa, flags;
	uint32_t nr_chunks; /* a power of two */
	uint32_t chunks_touched;
	uint32_t serial; /* the last one given out; they wrap, and skip 0 */
	uint32_t fork_serial; /* those up to here were the parent's, unless it is 0 */
	uint32_t weight; /* of all samples, in HEAP_WEIGHT_UNIT; it wraps */
	uint32_t frees, resizes; /* of sampled blocks */
	uint32_t epoch; /* how often code has been unloaded */
	uint32_t missed_frees; /* of blocks whose address was given out again */
	uint32_t untracked; /* samples that had no room */
	uint32_t pid; /* in its own namespace, or 0 */
	struct heap_lease lease;
	char comm[16]; /* as the program started */
};

enum heap_list {
	HEAP_LIST_START, /* code that cannot be unloaded */
	HEAP_LIST_UNLOAD, /* from just before the latest dlclose() */
	HEAP_LIST_EXIT,
	HEAP_NR_LISTS
};

/* The executable lines of /proc/self/maps. */
struct heap_map_list {
	uint32_t sequence; /* odd during a change */
	uint32_t epoch, size, padding;
	char text[32768 - 16];
};

struct heap_ring_entry {
	uint32_t serial;
	uint32_t link; /* the record's first chunk plus one, or 0 if it has gone */
};

#define HEAP_EPOCH_UNKNOWN UINT32_MAX
#define HEAP_GROUP_WORDS 32

/*
 * The stack follows, in groups of HEAP_GROUP_WORDS. A group is two words, with a
 * bit for each word that is kept and for each that is hidden, and then the kept
 * words. The others are zero. A word is hidden if it cannot be an address.
 */
struct heap_record {
	uint32_t serial; /* 0 before its chunks are used again */
	uint32_t references;
	uint32_t nr_chunks;
	uint32_t rate; /* at which it was sampled */
	uint64_t size;
	uint64_t time_ns; /* on the monotonic clock */
	uint32_t pages; /* that are still mapped; 0 unless it is of mmap() */
	uint32_t epoch;
	uint32_t valid; /* a bit for each register after the pc, by DWARF number */
	uint32_t nr_groups;
	uint64_t stack_start, stack_end;
	uint64_t regs[HEAP_NR_REGS];
};

#define HEAP_LISTS_OFFSET 128U
#define HEAP_RING_OFFSET \
	(HEAP_LISTS_OFFSET + HEAP_NR_LISTS * sizeof(struct heap_map_list))

static inline uint32_t heap_ring_entries(uint32_t nr_chunks)
{
	return nr_chunks / 16;
}

static inline uint32_t heap_live_offset(uint32_t nr_chunks)
{
	return (uint32_t)(HEAP_RING_OFFSET +
			  heap_ring_entries(nr_chunks) *
				  sizeof(struct heap_ring_entry));
}

static inline uint32_t heap_chunk_offset(uint32_t nr_chunks, uint32_t chunk)
{
	return heap_live_offset(nr_chunks) + nr_chunks * 4 +
	       chunk * HEAP_CHUNK_BYTES;
}

static inline int heap_serial_is_after(uint32_t serial, uint32_t other)
{
	return (int32_t)(serial - other) > 0;
}

/* size / (1 - e^(-size / rate)) to within 4%, by which a loss is weighed. */
static inline uint32_t heap_rough_weight(uint64_t size, uint32_t rate)
{
	uint64_t low = rate + size * 9 / 16;
	uint64_t middle = rate - rate / 4 + size * 13 / 16;
	uint64_t most = low > middle ? low : middle;

	return (uint32_t)((most > size ? most : size) / HEAP_WEIGHT_UNIT);
}

#endif
