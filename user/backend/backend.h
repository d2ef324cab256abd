/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where a recorder's samples come from. */
#ifndef EHPROF_BACKEND_BACKEND_H
#define EHPROF_BACKEND_BACKEND_H

#include <sched.h>

#include "backend/event_types.h"
#include "backend/record_check.h"
#include "ehprof/interp_layout.h"
#include "ehprof/threads.h"

struct backend_options {
	const struct event_type *event;
	uint32_t rate_hz, max_overhead_percent;
	enum ehprof_target target;
	pid_t pid;
	const cpu_set_t *cpus; /* NULL for all */
	uint32_t ring_bytes, kernel_bytes;
	uint64_t least_kernel_bytes; /* to ask for if @kernel_bytes is too few */
	uint64_t min_wait_ns;
	bool describe_processes;
	bool watches_crashes; /* if it has EHPROF_FEATURE_CRASHES */
	bool caps_kernel_bytes; /* the user has chosen @kernel_bytes */
	/* These three are as in struct recorder_options. */
	pid_t command_pid;
	bool only_dumps, may_narrow;
	uint32_t heap_rate; /* 0 for each process's own */
	void *context; /* for a backend that the caller chose */
};

/* A thread's control groups at present, as a sample would give them. */
struct ehprof_task_cgroups {
	uint32_t tid; /* in */
	uint32_t cgroup_set;
	uint64_t cgroup_id;
};

/* Among a backend's features: it is perf, and lacks all that takes the module. */
#define BACKEND_FEATURE_PERF 0x8000

/* Lies inside each backend's own struct, and is fixed once that is open. */
struct backend {
	const struct backend_ops *ops;
	uint32_t features; /* EHPROF_FEATURE_* */
	int poll_fd; /* readable when it is time to drain, or -1 */
	struct ehprof_kernel_anchor kernel_anchor; /* all zero if unknown */
	/* Set for each of the heap's drains: the bytes of stack copies that can still be taken. */
	size_t copy_room;
};

/*
 * To add a backend: fill in this table in a file of its own, make it produce the
 * records of ehprof/records.h, and have it chosen in recorder_options.c.
 *
 * One thread at a time drains; any thread may make the other calls. Draining waits
 * for all of them but open_dso() and verify_dso(), so only those two may wait for
 * a file system. Those that return an int give -1 and set errno if they fail, as
 * the requests in ehprof/ioctl.h do.
 */
struct backend_ops {
	struct error *(*open)(const struct backend_options *opts,
			      struct backend **out);
	/* Optional: follows open() and the first set_targets(), with the same privileges. */
	struct error *(*attach)(struct backend *backend);
	void (*close)(struct backend *backend);
	/*
	 * Optional: is called in place of close() if a thread is stuck. It ends the
	 * capture, but later calls must be safe. @idle_fd may replace a descriptor.
	 */
	void (*abandon)(struct backend *backend, int idle_fd);
	struct error *(*start)(struct backend *backend);
	void (*stop)(struct backend *backend);
	void (*drain)(struct backend *backend, record_fn *handle,
		      void *context);
	/* Optional: gets each stack copy's result, so that it can fit their size. */
	void (*unwound)(struct backend *backend,
			const struct ehprof_sample *sample);
	int (*stats)(struct backend *backend, struct ehprof_stats *stats);
	/* Optional: advice that no earlier call gave, or NULL. It lasts until the next. */
	const char *(*next_hint)(struct backend *backend);

	int (*describe_dso)(struct backend *backend,
			    struct ehprof_dso_info *info);
	/* Returns a descriptor. */
	int (*open_dso)(struct backend *backend, uint32_t id);
	/* Fails with ESTALE unless @fd still has the bytes that were sampled. */
	int (*verify_dso)(struct backend *backend, uint32_t id, int fd);
	void (*release_dso)(struct backend *backend, uint32_t id);
	/* Returns the number of bytes copied. */
	int (*read_vdso)(struct backend *backend, uint32_t id, void *out,
			 uint32_t room);
	int (*kernel_symbol)(struct backend *backend,
			     struct ehprof_kernel_name *name);
	int (*task_cgroups)(struct backend *backend,
			    struct ehprof_task_cgroups *task);

	/* Optional, both or neither: for thread dumps and wall-clock profiles. */
	int (*thread)(struct backend *backend, struct ehprof_thread *thread);
	int (*thread_stack)(struct backend *backend,
			    struct ehprof_thread_stack *stack);
	/* Optional, both or neither: for events of waits. The first needs no open(). */
	bool (*has_waits)(void);
	int (*take_wait)(struct backend *backend, struct ehprof_wait *wait);
	/* Needed for EHPROF_TARGET_LIST. */
	int (*set_targets)(struct backend *backend,
			   const struct ehprof_targets *targets);

	/* Needed with EHPROF_FEATURE_KERNEL_UNWIND. */
	void (*upload_table)(struct backend *backend,
			     const struct ehprof_upload *table);
	/* Optional. */
	void (*attach_interp)(struct backend *backend,
			      const struct ehprof_interp_layout *layout);
#if WITH_WALKERS
	/*
	 * Optional: whether JIT code in @sample's process is to end in a stack copy. A
	 * first call with no sample has copies sent of the processes that may need them.
	 */
	void (*choose_jit)(struct backend *backend,
			   const struct ehprof_sample *sample, bool wants_copy);
#endif
};

extern const struct backend_ops module_backend;
/* Why this process cannot have the module at all, or NULL. */
struct error *module_backend_absence(void);

#endif
