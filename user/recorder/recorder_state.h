/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The inside of a recorder, for the files of this folder alone. */
#ifndef EHPROF_RECORDER_RECORDER_STATE_H
#define EHPROF_RECORDER_RECORDER_STATE_H

#include "recorder/copy_unwinder.h"
#include "recorder/process_table.h"
#include "recorder/profile_builder.h"

struct interval {
	struct recorder *rec;
	struct interval_options opts;
	struct stack_counts counts;
	/* The start of the counts being symbolized, or else of the current ones. */
	uint64_t holds_from_ns;
	struct ehprof_stats stats_at_start;
};

struct recorder {
	/* Fixed once open. */
	struct recorder_options opts;
	struct recorder_limits limits;
	struct backend *backend;
	struct runtimes *runtimes;
	struct profile_builder builder;
	bool throttle_hinted; /* for the one thread that asks for hints */

	/*
	 * Guards all below, and is never held while a profiled program's file is read.
	 * The DSO cache and the loader's pool borrow it: the drain thread then takes
	 * one lock for all of a drain, and lends its priority to whoever holds that.
	 */
	pthread_mutex_t lock;
	bool sampling, closing, has_drainer;
	pthread_t drainer;
	uint64_t now_ns; /* as of the latest drain */
	uint64_t first_sample_ns;
	struct recorder_counters stats;
	uint64_t reported_stops[EHPROF_NR_STOP_REASONS];
	VEC(struct interval *)
	intervals; /* oldest first; @stats follow the oldest */
	struct dso_cache dsos;
	struct dso_loader loader;
	struct copy_unwinder *copies;
	struct process_table processes;
};

/* These need the recorder's lock. */
void recorder_drain(struct recorder *rec);

static inline bool recorder_has_waiting_copies(const struct recorder *rec)
{
	return copy_unwinder_oldest_ns(rec->copies) != UINT64_MAX;
}

#endif
