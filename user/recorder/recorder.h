/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A capture with all that turns its samples into profiles. It drains and loads
 * on threads of its own, which block every signal. Any thread may call it.
 */
#ifndef EHPROF_RECORDER_RECORDER_H
#define EHPROF_RECORDER_RECORDER_H

#include <sched.h>
#include <sys/types.h>

#include "backend/event_types.h"
#include "recorder/process_table.h"
#include "recorder/recorder_limits.h"
#include "recorder/recorder_stats.h"
#include "profile/profile.h"
#include "symbols/symbolizer.h"

enum recorder_target {
	TARGET_MACHINE,
	TARGET_PROCESS, /* @pid and its threads */
	TARGET_DESCENDANTS, /* everything below @pid, but not @pid */
};

#define RECORDER_DEFAULT_RATE_HZ 997
#define RECORDER_DEFAULT_OVERHEAD_PERCENT 20

/* A zero takes the default. What the pointers name must outlive the recorder. */
struct recorder_options {
	const struct event_type *event;
	uint32_t rate_hz;
	enum recorder_target target;
	pid_t pid;
	const cpu_set_t *cpus;
	uint64_t kernel_memory; /* bytes for rings, caches and unwind data */
	uint32_t max_overhead_percent; /* of each CPU, before the rate backs off */
	const struct recorder_limits *limits;
	bool no_symbols;
	bool no_derive;
	struct symbols_options symbols;
	/* Finds the executable and cgroups that each sample's process had. */
	bool describe_processes;
};

#define MAX_PROCESS_LABELS 32

struct sample_label {
	const char *key, *value;
};

/* What a label function can return in place of a count. */
#define LABELS_EXCLUDE (-1)
/* Too little is known to say. The stacks are left out, and counted as lost. */
#define LABELS_UNDECIDED (-2)

/* The process that lost samples are put down to. */
#define LOST_PROCESS_NAME "unknown"

struct interval_options {
	/* Labels samples with pid, tid, process and comm. */
	bool thread_labels;
	/*
	 * Optional; called in interval_take() for each process. Returns how many
	 * labels it wrote, which are copied at once.
	 */
	int (*label)(void *context, const struct process *process,
		     struct sample_label labels[MAX_PROCESS_LABELS]);
	/* Likewise for samples that the module lost, or else were @undecided. */
	int (*label_lost)(void *context, bool undecided,
			  struct sample_label labels[MAX_PROCESS_LABELS]);
	void *context;
};

struct recorder;
struct interval;

/* Opens the device. Sampling waits for recorder_start(). */
struct error *recorder_open(const struct recorder_options *opts,
			    struct recorder **out);
/* Its windows must be closed first. */
void recorder_close(struct recorder *rec);
/* They may alternate any number of times. While stopped, no timer runs. */
struct error *recorder_start(struct recorder *rec);
void recorder_stop(struct recorder *rec);
/* Totals since recorder_open(). */
void recorder_stats(struct recorder *rec, struct recorder_counters *stats);
/* The module's EHPROF_FEATURE_* bits. */
uint32_t recorder_features(const struct recorder *rec);
/* Advice for the user that no earlier call gave, or NULL. The text is static. */
const char *recorder_next_hint(struct recorder *rec);

/* A window counts every sample that arrives while it is open. */
struct interval *interval_open(struct recorder *rec,
			       const struct interval_options *opts);
void interval_close(struct interval *window);
/*
 * Returns the samples since the last call as a profile, which the caller frees.
 * The window goes on without a gap. Waits a bounded time for missing names.
 */
struct profile *interval_take(struct interval *window);

#endif
