/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The inside of the perf backend, for the files of this folder alone. */
#ifndef EHPROF_RECORDER_PERF_PERF_STATE_H
#define EHPROF_RECORDER_PERF_PERF_STATE_H

#include "recorder/perf/followed_tasks.h"
#include "recorder/perf/kallsyms.h"
#include "runtimes/procfs.h"

/* A list of mappings that a dump has asked for. */
struct asked_listing {
	uint32_t request_id, tid, isa;
	struct process_user user;
	uint64_t asked_ns;
	struct maps_listing listing;
};

struct memory_span {
	uint64_t start, end;
};

/* Where the process that was dumped last can have stacks. */
struct stack_spans {
	uint32_t pid;
	uint64_t read_ns;
	bool is_32_bit;
	VEC(struct memory_span) spans;
};

struct perf {
	/* Fixed once open. */
	struct backend backend;
	int wake_fd;
	pid_t command_pid;
	bool only_dumps, may_narrow, describes;
	size_t most_queued_bytes;
	struct kallsyms kallsyms; /* has its own lock */

	/* Guards all below. It is never held for a call that may block, or of the recorder. */
	pthread_mutex_t lock;
	struct perf_events events;
	struct lookups lookups;
	struct mapped_files files;
	struct perf_queue queue;
	struct followed_tasks tasks;
	bool is_sampling, has_started;
	bool scans; /* new targets have to be found in /proc */
	bool is_narrowed; /* from the machine to the user's own processes */
	struct error *no_sampler; /* why a dump has to do without events */

	/* For whoever drains. */
	struct perf_entry *current; /* it waits for a lookup, or is NULL */
	struct maps_listing listing; /* that it waits for */
	int nr_gaps; /* that it is in */
	struct buf record;
	uint64_t swept_ns, scanned_ns;

	VEC(struct asked_listing) asked;
	uint32_t last_request_id;
	struct stack_spans stacks;

	uint64_t nr_written, nr_copies, nr_in_gaps;
	uint64_t nr_lost; /* as the events counted at the last stop */
	uint64_t dropped_weight, nr_weighed;
	uint64_t unsampled_ns, counted_ns; /* as of the last stop */
	bool has_failed_cpu, was_denied_threads;
	unsigned int hinted;
	struct buf hint;
};

static inline struct perf *perf_of(struct backend *backend)
{
	return container_of(backend, struct perf, backend);
}

/* perf_attach.c: opens the events for the targets. These need the lock. */
struct error *perf_attach(struct perf *self);
void perf_attach_new_targets(struct perf *self);

/* perf_samples.c: passes on what the queue has. It needs the lock, and lets go of it. */
void perf_samples_drain(struct perf *self, record_fn *handle, void *context);
/* Passes on the record in @self->record likewise, and sets its size. */
void perf_pass_on(struct perf *self, record_fn *handle, void *context);

/* proc_threads.c: the operations for dumps, which take the lock themselves. */
int proc_threads_look(struct backend *backend, struct ehprof_thread *thread);
int proc_threads_stack(struct backend *backend,
		       struct ehprof_thread_stack *stack);
/* Passes on the lists of mappings that are ready, as perf_samples_drain() does. */
void proc_threads_drain(struct perf *self, record_fn *handle, void *context);

#endif
