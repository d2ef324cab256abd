/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The inside of a recorder, for the files of this folder alone. */
#ifndef EHPROF_RECORDER_RECORDER_STATE_H
#define EHPROF_RECORDER_RECORDER_STATE_H

#include "recorder/copy_unwinder.h"
#include "recorder/process_table.h"
#include "recorder/profile_builder.h"
#include "recorder/threads/thread_list.h"
#include "recorder/threads/thread_stacks.h"

/* Decides what an interval counts. It is called with the recorder's lock. */
struct interval_sampler {
	/* For each of the backend's samples, once it is unwound. */
	void (*count)(struct interval_sampler *self,
		      const struct ehprof_sample *sample);

	/* The rest are optional. This is for each sample as it arrives. */
	void (*note)(struct interval_sampler *self,
		     const struct ehprof_sample *sample);
	/* Before a cut: the first without the lock, the second once all is unwound. */
	void (*catch_up)(struct interval_sampler *self);
	void (*flush)(struct interval_sampler *self);
	/* It may let go of the lock. */
	void (*close)(struct interval_sampler *self);
	/* Optional. Takes the profile of a cut, without the lock, and gives the result. */
	struct profile *(*finish)(struct interval_sampler *self,
				  struct profile *profile);
};

struct interval {
	struct recorder *rec;
	struct interval_options opts;
	struct stack_counts counts;
	/* The start of the counts being symbolized, or else of the current ones. */
	uint64_t holds_from_ns;
	struct ehprof_stats stats_at_start;
};

struct crashes {
	struct work_pool pool;
	VEC(struct pending_crash *) pending; /* oldest first */
	uint64_t skipped; /* since the last one that was queued */
};

struct lock_places {
	struct map by_pid; /* the code mappings of each process */
};

struct open_waits {
	bool is_busy; /* a call that lets go of that lock is using the rest */
	bool has_taken; /* some time has been taken, and not yet counted */
	thread_list threads;
	struct map by_tid;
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
	/* Sampling has begun or ended, or a sampler closes. */
	struct condition changed;
	uint64_t started_ns,
		sampled_ns; /* the latest start, and the time until then */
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
	struct thread_stacks stacks;
	uint64_t stacks_used_for_ns; /* the horizon when they were last marked */
	struct open_waits open_waits;
	struct crashes crashes;
	struct lock_places locks;
	struct heap_blocks *heap; /* NULL unless that is the event */
};

/* Starts the drain thread without sampling. */
struct error *recorder_start_draining(struct recorder *rec);

/* The one process that is the target, or 0. */
static inline pid_t recorder_only_pid(const struct recorder *rec)
{
	return rec->opts.target == EHPROF_TARGET_PROCESS ? rec->opts.pid : 0;
}

/* These need the recorder's lock. */
void recorder_drain(struct recorder *rec);
copy_sink_fn recorder_handle_unwound;
/* Keeps the process and the names of @stack, which may be NULL, from being swept. */
void recorder_meet_held_stack(struct recorder *rec,
			      const struct held_stack *stack);
/* Likewise for any sample. The context is the recorder. */
void recorder_meet_sample(void *context, const struct ehprof_sample *sample);
/* Each counts a sample that the reader has made: in every interval, or in that one. */
void recorder_deliver_polled(struct recorder *rec,
			     const struct ehprof_sample *sample);
void recorder_count(struct interval *interval,
		    const struct ehprof_sample *sample);
/* Likewise in @counts, which are no interval's, and not in the recorder's counters. */
void recorder_count_aside(struct recorder *rec, struct stack_counts *counts,
			  const struct ehprof_sample *sample);
/* Each waits a bounded time for what has been asked for so far, without the lock. */
void recorder_finish_copies(struct recorder *rec);
void recorder_wait_for_names(struct recorder *rec);

/* For how long it has sampled in all, as of the latest drain. */
static inline uint64_t recorder_sampled_ns(const struct recorder *rec)
{
	return rec->sampled_ns +
	       (rec->sampling ?
			rec->now_ns - MIN(rec->now_ns, rec->started_ns) :
			0);
}

static inline bool recorder_has_waiting_copies(const struct recorder *rec)
{
	return copy_unwinder_oldest_ns(rec->copies) != UINT64_MAX;
}

#endif
