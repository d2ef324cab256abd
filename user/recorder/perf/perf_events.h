/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The events and rings of a capture. Each CPU has two rings, so that a flood of
 * samples loses none of the records that describe address spaces. The size of a copy
 * is fixed when an event is opened, and inherited events cannot be replaced, so
 * there is a sampler for each size, of which one is enabled.
 */
#ifndef EHPROF_RECORDER_PERF_PERF_EVENTS_H
#define EHPROF_RECORDER_PERF_PERF_EVENTS_H

#include "backend/backend.h"
#include "recorder/perf/copy_size.h"
#include "recorder/perf/perf_regs.h"
#include "recorder/perf/perf_ring.h"
#include "util/map.h"
#include "util/vec.h"

#define PERF_ALL_TASKS (-1)

struct perf_cpu {
	int number;
	bool is_sampled;
	struct perf_ring samples, tasks;
	uint64_t enabled_ns; /* of its events for all tasks, at the last check */
};

/* The events on one CPU, of all tasks or of a thread with what that starts. */
struct event_set {
	pid_t tid;
	size_t cpu; /* an index */
	int tasks_fd, sampler_fds[MAX_COPY_SIZES];
	uint64_t ids[MAX_COPY_SIZES];
};

struct perf_totals {
	uint64_t count, lost;
};

struct perf_events {
	/* Fixed once open. */
	const struct event_type *event;
	uint32_t rate_hz;
	uint64_t period_ns; /* 0 unless the event is the clock */
	struct perf_regs_format regs;
	bool samples_kernel;
	/* What this kernel offers. */
	bool marks_execs, has_monotonic_clock, counts_losses, inherits_threads;
	bool only_threads; /* child processes are not wanted */
	bool is_for_service; /* which has no targets to name */
	VEC(struct perf_cpu) cpus;
	uint64_t memory_bytes;

	struct copy_size copy;
	VEC(struct event_set) sets;
	bool has_all_tasks;
	/* By a sample's id: the number of the attach that it came from. */
	struct map attaches;
	uint32_t nr_attaches;
	int enabled; /* the index of a size, or -1 */
	bool repeats_switch;
	struct perf_totals closed; /* of the sets that are gone */
};

/* @self must be all zero, and closed even on failure. The rings join @epoll_fd. */
struct error *perf_events_open(struct perf_events *self,
			       const struct backend_options *opts,
			       int epoll_fd);
void perf_events_close(struct perf_events *self);
/* Follows a thread and what it starts, or PERF_ALL_TASKS. False with errno set. */
bool perf_events_attach(struct perf_events *self, pid_t tid);
/* Why that failed with errno. @pid is the thread's process, or PERF_ALL_TASKS. */
struct error *perf_events_refusal(const struct perf_events *self, pid_t pid);
/* Runs the sampler of the chosen size, or none. Is cheap if nothing changes. */
void perf_events_run(struct perf_events *self, bool is_sampling);
struct perf_totals perf_events_totals(const struct perf_events *self);
/* Closes the events whose tasks have all exited. */
void perf_events_prune(struct perf_events *self);
/*
 * Replaces the events for all tasks that died with their CPU. Returns true if a CPU
 * has run without any, and sets @failed if one still does.
 */
bool perf_events_revive(struct perf_events *self, bool *failed);
/* The value of kernel.perf_event_NAME, or @otherwise. */
long perf_setting(const char *name, long otherwise);

#endif
