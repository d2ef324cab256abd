/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The threads of a dump, and which of them wait for each other's mutexes. */
#ifndef EHPROF_RECORDER_THREADS_DEADLOCKS_H
#define EHPROF_RECORDER_THREADS_DEADLOCKS_H

#include "profile/profile.h"
#include "recorder/threads/futex_wait.h"

struct dump_thread {
	const struct profile_sample *sample;
	uint32_t pid, tid, inner_tid;
	struct mutex_wait mutex;

	/* deadlocks_find() sets these. */
	struct dump_thread *holder; /* of that mutex, if it is in the dump */
	uint32_t caller; /* the location that asked for the mutex, or 0 */
	size_t walk; /* the first to pass through it */
};

struct thread_dump {
	/* A sample for each thread, with the thread labels and its state. */
	struct profile *profile;
	VEC(struct dump_thread) threads;
	VEC(const struct dump_thread *) cycles; /* a member of each */
};

typedef bool confirm_cycle_fn(void *context, const uint32_t *tids,
			      size_t count);

/* Drops the mutexes that a stack contradicts, and keeps the cycles that @confirm does. */
void deadlocks_find(struct thread_dump *dump, confirm_cycle_fn *confirm,
		    void *context);

/* The function that holds all of @location's inlined ones, or NULL if it has no name. */
const char *dump_function_name(const struct profile *profile,
			       uint32_t location);

#endif
