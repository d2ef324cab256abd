/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A capture's counters, and the words for them. */
#ifndef EHPROF_RECORDER_RECORDER_STATS_H
#define EHPROF_RECORDER_RECORDER_STATS_H

#include "ehprof/ioctl.h"
#include "ehprof/unwind/unwinder.h"

struct heap_counters {
	uint64_t processes; /* that have been found with the library */
	uint64_t missed_frees; /* of sampled blocks, by calls that have no hook */
	uint64_t untracked; /* samples that the library or the reader had no room for */
};

struct recorder_counters {
	/* The backend's: samples taken, drops by cause, memory and time. */
	struct ehprof_stats kernel;

	uint64_t samples; /* delivered */
	uint64_t crashes; /* which are not among the samples */
	uint64_t polled; /* made by the reader, of threads that were not running */
	uint64_t stacks_read; /* for those, as often as a thread had run */
	uint64_t stops[EHPROF_NR_STOP_REASONS];
	/* As profiles count them: after a back-off, a sample stands for several. */
	uint64_t weighted_stops[EHPROF_NR_STOP_REASONS],
		weighted_drops[EHPROF_NR_DROPS];
	uint64_t complete; /* stacks that reached their root with no gap */
	uint64_t in_kernel; /* finished without a stack copy */
	/* The same two counts, from a second after the first sample. */
	uint64_t warm_samples, warm_in_kernel;
	uint64_t deferred_maps; /* finished with mappings read afterwards */
	uint64_t derived; /* with a frame left by a derived rule */
	uint64_t overflowed; /* counted without a stack, as an interval was full */
	uint64_t undecided; /* left out, as too little is known of the process */
	struct heap_counters heap;
	uint64_t dsos, processes; /* known at present */
};

static inline bool stop_reason_is_complete(enum ehprof_stop_reason reason)
{
	return reason == EHPROF_STOP_OUTERMOST ||
	       reason == EHPROF_STOP_NO_USER_STACK;
}

/* A stack that has a gap is not complete, but it does have its root. */
static inline bool stop_reason_is_truncated(enum ehprof_stop_reason reason)
{
	return !stop_reason_is_complete(reason) &&
	       reason != EHPROF_STOP_POSSIBLE_GAP &&
	       reason != EHPROF_STOP_NO_INTERP_FRAMES;
}

/* Applies what profile_builder_build() found. A negative change has wrapped. */
void recorder_stats_correct(struct recorder_counters *stats,
			    const struct recorder_counters *by);

/* Such as "no unwind info". */
const char *stop_reason_describe(enum ehprof_stop_reason reason);
const char *drop_describe(enum ehprof_drop drop);
/* Such as "no_unwind_info" and "ring_full", for metrics and scripts. */
const char *stop_reason_key(enum ehprof_stop_reason reason);
const char *drop_key(enum ehprof_drop drop);

#endif
