/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The inside of a recorder. One lock guards all that its threads share, and
 * nobody holds it while reading a profiled program's file.
 */
#ifndef EHPROF_RECORDER_RECORDER_INTERNAL_H
#define EHPROF_RECORDER_RECORDER_INTERNAL_H

#include "recorder/dso_cache.h"
#include "recorder/recorder.h"
#include "backend/ring_reader.h"
#include "runtimes/runtimes.h"
#include "util/clock.h"
#include "util/thread.h"

#define MAX_LOADERS 8

struct recorder {
	/* Fixed once open. */
	struct recorder_options opts;
	struct recorder_limits limits;
	int device, wake_fd;
	uint32_t features;
	struct runtimes *runtimes;

	bool throttle_hinted; /* for the one thread that asks for hints */

	/* Held while a profile is built, and taken before @lock. */
	pthread_mutex_t naming_lock;
	struct kernel_mappings *kernel_mappings;

	pthread_mutex_t lock;
	bool sampling, closing, has_drainer;
	pthread_t drainer;
	uint64_t now_ns; /* as of the latest drain */
	uint64_t first_sample_ns;
	struct recorder_counters stats;
	uint64_t reported_ends[EHPROF_NR_STOP_REASONS];
	struct rings rings;
	struct spills *spills;
	VEC(struct interval *) windows; /* oldest first */
	struct map processes, process_versions;

	struct map objects; /* by id */
	/* Those that the module has, and until the next sweep, had. */
	VEC(struct dso *) registered;
	size_t nr_registered;
	uint64_t nr_headers_read; /* of objects, ever */
	size_t nr_sites, chunk_bytes, symbol_bytes;
	uint64_t sites_pruned_for_ns; /* the horizon at the last try */

	VEC(struct job *) queue;
	VEC(struct job *) running;
	pthread_t loaders[MAX_LOADERS];
	unsigned int nr_loaders, idle_loaders;
	pthread_cond_t has_work, has_progress;
};

/* A recorder with no device yet. */
struct recorder *recorder_new(const struct recorder_options *opts);

/* All of the following need the lock. */

/* recorder.c */
record_fn recorder_handle;
void recorder_drain(struct recorder *rec);
/* Has the draining thread look again. */
void recorder_wake(struct recorder *rec);
/* Counts a finished sample in every window. */
void recorder_deliver(struct recorder *rec, const struct ehprof_sample *sample);

/* process_table.c. What nothing has used since @horizon_ns is in no window. */
const struct process *processes_get(struct recorder *rec,
				    const struct ehprof_sample *sample);
void processes_sweep(struct recorder *rec, uint64_t horizon_ns);

/* copy_unwinder.c */
struct spills *spills_new(void);
void spills_free(struct spills *spills);
/* Delivers the sample, now or once its mappings and unwind data are here. */
void spills_add(struct recorder *rec, const struct ehprof_sample *sample);
void spills_add_mappings(struct recorder *rec,
			 const struct ehprof_mappings *list);
/* With @give_up, delivers all of them as far as they can be taken. */
void spills_retry(struct recorder *rec, bool give_up);
/* When the oldest waiting one arrived, or UINT64_MAX. */
uint64_t spills_oldest_ns(const struct spills *spills);
void spills_forget_rules(struct spills *spills);

/* interval.c */
void interval_count(struct interval *window, const struct ehprof_sample *sample,
		    const struct process *process);
/* When the oldest stack that any window holds could have arrived. */
uint64_t windows_horizon_ns(const struct recorder *rec);

#endif
