/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The records of all rings, in the order of time. They leave the rings at once, so
 * that none is lost while the oldest waits for a lookup.
 */
#ifndef EHPROF_RECORDER_PERF_PERF_QUEUE_H
#define EHPROF_RECORDER_PERF_PERF_QUEUE_H

#include "recorder/perf/maps_listing.h"
#include "recorder/perf/perf_events.h"

enum entry_kind {
	ENTRY_SAMPLE,
	ENTRY_FORK, /* of a process or a thread */
	ENTRY_RENAME,
	ENTRY_EXEC,
	ENTRY_MAYBE_EXEC, /* an old kernel does not say which of those two */
	ENTRY_MMAP,
	/* Between these two, records of the kinds above may be missing. */
	ENTRY_GAP_BEGINS,
	ENTRY_GAP_ENDS,
	ENTRY_ATTACHED, /* the process has just come to be followed */
};

struct perf_sample {
	uint64_t weight;
	uint32_t attach; /* the number of the one that its event came from */
	uint32_t nr_kernel;
	uint32_t stack_bytes,
		asked_bytes; /* the kernel stops at an absent page */
	bool in_user, has_user_side;
	struct ehprof_regs
		regs; /* with no instruction set if they are of no use */
	uint64_t words[]; /* the kernel's frames, and then the stack */
};

struct perf_entry {
	enum entry_kind kind;
	uint32_t pid, tid;
	uint32_t bytes; /* that it takes */
	uint64_t time; /* on perf's clock */
	uint64_t serial, read_ns;
	union {
		struct {
			uint32_t pid, tid;
		} parent;
		char name[16];
		struct pending_range range;
		struct perf_sample *sample; /* follows the entry */
	};
};

/* All zero at first, but for the first two. Each call needs the lock of the lookups. */
struct perf_queue {
	struct perf_events *events;
	struct lookups *lookups;

	VEC(struct perf_entry *) entries;
	size_t first, bytes;
	uint64_t nr_entries, newest_time, read_ns;
	/* Every record that can have led to one up to this time has been read. */
	uint64_t settled_time;
	/* perf's clock plus this is the monotonic one, as of @offset_known_ns. */
	int64_t offset_ns;
	uint64_t offset_known_ns;
	struct buf scratch;
	bool was_crowded; /* at the last fill, a ring of samples was over half full */

	uint64_t ring_bytes, nr_lost, sampled_weight, nr_samples, nr_throttles;
};

/* Declares @entry as a pointer to each pointer that is still queued. */
#define perf_queue_for_each(entry, queue)                         \
	vec_for_each_in(entry, &(queue)->entries, (queue)->first, \
			(queue)->entries.count - (queue)->first)

void perf_queue_free(struct perf_queue *self);
/* Empties the rings, and moves the settled time on. */
void perf_queue_fill(struct perf_queue *self);
/* Makes sure that the queue has all that processes have done so far. */
void perf_queue_catch_up(struct perf_queue *self);
/* Adds an entry of the reader's own, before all others. */
void perf_queue_add_first(struct perf_queue *self, enum entry_kind kind,
			  uint32_t pid, uint32_t tid);
/* Notes that records may be missing from the oldest entry until now. */
void perf_queue_add_gap(struct perf_queue *self);
/* The oldest entry, if it is settled. The caller frees it. */
struct perf_entry *perf_queue_take(struct perf_queue *self);
void perf_queue_free_entry(struct perf_queue *self, struct perf_entry *entry);
/* When the oldest entry that is still queued was read, or else the last fill. */
uint64_t perf_queue_oldest_ns(const struct perf_queue *self);

#endif
