/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Shares out each thread's time among its stacks, for a wall-clock profile. Each call
 * needs the recorder's lock.
 */
#ifndef EHPROF_RECORDER_THREADS_THREAD_TIMES_H
#define EHPROF_RECORDER_THREADS_THREAD_TIMES_H

#include "recorder/threads/thread_stacks.h"

struct timed_thread;

struct thread_times {
	/* Set by the owner. The rest is zero at first. */
	struct thread_stacks *stacks;
	uint64_t period_ns; /* every weight is a multiple of it */
	void (*count)(struct thread_times *self,
		      const struct ehprof_sample *sample);
	bool keeps_waits_whole; /* else a long one is counted in parts */

	uint64_t round, round_ns, gap_ns;
	struct map threads; /* by tid */
	VEC(struct stretch *) ended; /* whose stacks are yet to be unwound */
};

void thread_times_free(struct thread_times *self);

/* For each of the timer's samples: when it arrives, and once it is unwound. */
void thread_times_note_tick(struct thread_times *self,
			    const struct ehprof_sample *sample);
void thread_times_count_tick(struct thread_times *self,
			     const struct ehprof_sample *sample);

/* A round looks at every thread once, and stands for the @gap_ns before it. */
void thread_times_begin_round(struct thread_times *self, uint64_t now_ns,
			      uint64_t gap_ns);
/*
 * Returns true, and fills in @request, if the thread's stack is needed. The thread
 * is @displaced if it only left its CPU to let this round run.
 */
bool thread_times_look(struct thread_times *self,
		       const struct ehprof_thread *thread, bool displaced,
		       struct stack_request *request);
/* Takes the stack of an answered @request. */
void thread_times_adopt(struct thread_times *self,
			const struct stack_request *request);
/* Forgets the threads that were not seen. If they @just_went, they get the gap. */
void thread_times_end_round(struct thread_times *self, bool just_went);
/* Counts all the time that has been found so far, where its stack is unwound. */
void thread_times_flush(struct thread_times *self);

#endif
