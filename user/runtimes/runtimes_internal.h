/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the files behind runtimes.h share. Each call needs the lock held. */
#ifndef EHPROF_RUNTIMES_RUNTIMES_INTERNAL_H
#define EHPROF_RUNTIMES_RUNTIMES_INTERNAL_H

#include "ehprof/records.h"
#include "runtimes/flag_hints.h"
#include "runtimes/frame_pointers.h"
#include "runtimes/interp_frames.h"
#include "runtimes/jit/jit_files.h"
#include "runtimes/stack_switches.h"

struct runtime_dso {
	struct interpreter interpreter; /* if its loop has parts */
	const char *interp_hint; /* why its frames cannot be read */
	const struct runtime_ops *engine;
	struct stack_switches switches;
};

/* A process that runs an interpreter or generates code. */
struct runtime_process {
	struct process_user user; /* as of its latest sample */
	pid_t parent_pid;
	struct interp_frames functions;
	struct jit_files *jit;
	struct gap_checks gap_checks;
	uint64_t noticed_ns, refreshed_ns;
	bool wants_refresh, is_final, queued, busy, forgotten;

	/* Stacks with generated code, and those that a flag would mend. */
	size_t nr_jit_stacks, nr_unreadable;
	const struct runtime_ops *engine;
};

struct runtimes {
	/*
	 * Guards all of this, and is never held while a process is read. It is
	 * taken before the name budget's.
	 */
	pthread_mutex_t lock;
	pthread_cond_t work, done;
	struct map objects, subjects;
	VEC(struct runtime_process *) queue;
	unsigned int nr_workers, nr_busy;
	uint64_t started_ns; /* when a worker last took a subject */
	bool closing;

	VEC(const char *) hints;
	size_t hints_given;
};

/* NULL for JIT code, and for a binary that holds no runtime. */
static inline const struct runtime_dso *
runtimes_dso_of(const struct runtimes *all, uint64_t frame)
{
	return frame & EHPROF_FRAME_IN_DSO ?
		       map_get(&all->objects, EHPROF_FRAME_ID(frame)) :
		       NULL;
}

struct runtime_process *runtimes_subject_of(struct runtimes *all,
					    const struct runtime_stack *stack);
/* The runtime that made the JIT frame at @index: its nearest native caller's. */
const struct runtime_ops *
runtimes_engine_of(const struct runtimes *all,
		   const struct runtime_process *subject,
		   const struct runtime_stack *stack, size_t index);
/* @hint is static text, or NULL. */
void runtimes_add_hint(struct runtimes *all, const char *hint);

#endif
