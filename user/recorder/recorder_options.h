/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the owner of a recorder, and of each interval, chooses. */
#ifndef EHPROF_RECORDER_RECORDER_OPTIONS_H
#define EHPROF_RECORDER_RECORDER_OPTIONS_H

#include "backend/backend.h"
#include "recorder/recorder_limits.h"
#include "recorder/targets.h"
#include "symbols/symbolizer.h"
#include "util/options.h"

struct crash;
struct process;

#define RECORDER_DEFAULT_RATE_HZ 997
#define RECORDER_DEFAULT_OVERHEAD_PERCENT 20
#define RECORDER_MAX_MIN_WAIT_NS (3600 * 1000000000ULL)

enum backend_choice {
	BACKEND_AUTO, /* the module if this process can have it, and else perf */
	BACKEND_MODULE,
	BACKEND_PERF,
};

/* A zero takes the default. What the pointers name must outlive the recorder. */
struct recorder_options {
	const struct event_type *event;
	uint32_t rate_hz;
	enum ehprof_target target;
	pid_t pid; /* with its threads, or else only what is below it */
	struct targets *targets; /* needed for EHPROF_TARGET_LIST */
	const cpu_set_t *cpus;
	uint64_t kernel_memory; /* bytes for rings, caches and unwind data */
	uint32_t max_overhead_percent; /* of each CPU, before the rate backs off */
	const struct recorder_limits *limits;
	uint64_t heap_rate; /* the mean bytes between two samples of the heap */
	bool no_symbols;
	bool no_derive;
	struct symbols_options symbols;
	/* Finds the executable and cgroups that each sample's process had. */
	bool describe_processes;
	/* Frames to leave out, as this kernel would give wrong ones. */
	bool no_user_frames, no_user_frames_in_kernel, no_kernel_callers;
	uint64_t min_wait_ns; /* shorter waits are left out */
	/* Is called on a thread of its own for each target that crashes, sampled or not. */
	void (*on_crash)(void *context, const struct crash *crash,
			 const struct process *process);
	void *crash_context;
	enum backend_choice choice;
	/* For perf, which is attached to tasks. */
	pid_t command_pid; /* with EHPROF_TARGET_DESCENDANTS, the one child */
	bool only_dumps; /* so it will do even if it may not sample */
	bool may_narrow; /* the machine, to the user's own processes */
	const struct backend_ops *backend; /* if not NULL, overrides @choice */
	void *backend_context; /* is passed on to it */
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
	/* Likewise for samples that the backend lost, or else were @undecided. */
	int (*label_lost)(void *context, bool undecided,
			  struct sample_label labels[MAX_PROCESS_LABELS]);
	void *context;
	/* On a recorder of the CPU clock, these two can give a wall-clock profile. */
	const struct event_type *event; /* NULL for the recorder's */
	pid_t pid; /* the only process to look at, or 0 */
	struct interval_sampler *sampler; /* for the recorder's own files */
};

/* Sets an enum backend_choice. */
option_fn recorder_options_set_backend;
const struct backend_ops *recorder_options_backend(enum backend_choice choice);
/* Replaces each zero in @opts by its default, and fits @limits to the machine. */
void recorder_options_complete(struct recorder_options *opts,
			       struct recorder_limits *limits);
struct error *
recorder_options_open_backend(const struct recorder_options *opts,
			      const struct recorder_limits *limits,
			      struct backend **out);

#endif
