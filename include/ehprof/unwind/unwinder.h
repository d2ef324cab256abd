/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The unwinder, as the module and the reader both call it. It allocates
 * nothing, never recurses and trusts none of the bytes that it reads.
 */
#ifndef EHPROF_UNWIND_UNWINDER_H
#define EHPROF_UNWIND_UNWINDER_H

#include "ehprof/regs.h"
#include "ehprof/unwind/isa.h"

/* One executable mapping. */
struct ehprof_exec_mapping {
	u64 start, end;
	/*
	 * An address plus @bias is its frame word, which is both what the unwind
	 * writes out and the key of the rule cache.
	 */
	u64 bias;
	void *dso; /* the host's; NULL for JIT code, whose bias is 0 */
};

/* A range of ordinary memory. An address plus @bias suits ehprof_load(). */
struct ehprof_memory_range {
	u64 start, end;
	unsigned long bias;
};

/* Names the FDE that holds from @start up to the next entry, at most. */
struct ehprof_index_entry {
	s32 start; /* of the FDE's code, relative to the table's range */
	u32 fde; /* offset into the table's bytes */
};

/*
 * Unwind data for one range of a DSO: .eh_frame records and an index,
 * sorted by start. The index places each FDE, so records can be moved freely.
 */
struct ehprof_table {
	u64 first_frame; /* the frame word of the range's start */
	const struct ehprof_index_entry *index;
	const u8 *bytes;
	u32 nr_entries;
	u32 size;
	bool swapped; /* @bytes are in another machine's order; only in the reader */
};

struct ehprof_unwinder;

/* Each returns EHPROF_STOP_NONE and fills in its result, or ends the unwind. */
struct ehprof_unwinder_ops {
	enum ehprof_stop_reason (*find_mapping)(
		struct ehprof_unwinder *unwinder, u64 address,
		struct ehprof_exec_mapping *mapping);
	/* Called only when the rule cache misses. */
	enum ehprof_stop_reason (*find_table)(struct ehprof_unwinder *unwinder,
					      void *dso, u64 frame,
					      struct ehprof_table *table);
	enum ehprof_stop_reason (*find_memory)(
		struct ehprof_unwinder *unwinder, u64 address,
		struct ehprof_memory_range *range);
	/* Optional: a second try at aligned bytes that ehprof_load() failed on. */
	bool (*read_absent)(unsigned long address, void *out, size_t size);
};

/* ehprof_cache_size() bytes, all zero when empty. One unwind uses it at a time. */
struct ehprof_cache;
size_t ehprof_cache_size(void);

/* ehprof_scratch_size() bytes, which keep big state off the interrupt stack. */
struct ehprof_scratch;
size_t ehprof_scratch_size(void);

struct ehprof_unwinder {
	/* Set by the host. */
	const struct ehprof_unwinder_ops *ops;
	struct ehprof_cache *cache;
	struct ehprof_scratch *scratch;
	u64 *frames;
	u32 max_frames;

	/* Set by the host, and advanced by the unwind. */
	u32 nr_frames;
	s32 budget; /* in steps of some 25 instructions; callbacks charge it too */
	struct ehprof_regs regs;

	/* Only ever added to. */
	u64 cache_misses;
};

/*
 * Appends frame words, leaf first; a caller's lies inside its call instruction.
 *
 * After NOT_LOADED, LOCK_BUSY or BUDGET, a second unwind can go on from @regs and
 * @nr_frames: @regs is a frame that has not been written out, with every
 * register that can be known there. After any other reason, the last frame written
 * is the one that could not be left; a pc in no mapping is written only if it
 * is the leaf.
 */
enum ehprof_stop_reason ehprof_unwind(struct ehprof_unwinder *unwinder);

#endif
