/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Equal stacks, counted as the backend gave them. */
#ifndef EHPROF_RECORDER_STACK_COUNTS_H
#define EHPROF_RECORDER_STACK_COUNTS_H

#include "backend/record_check.h"
#include "recorder/recorder_limits.h"
#include "util/hash_index.h"
#include "util/vec.h"

/* The samples of one stack from @time_ns until a step later. */
struct stack_moment {
	uint64_t time_ns, weight;
	uint32_t count; /* of events, as sample_events() gives them */
	uint32_t next; /* of the same stack, plus one; 0 for none */
};

struct counted_stack {
	const struct process *process;
	uint64_t count;
	uint64_t lock; /* of an unlock: where it may lie in a DSO, or 0 */
	uint32_t first_moment, last_moment; /* plus one */
	/* In their place, each sample, if JIT code can change the stack's names. */
	VEC(struct stack_moment) times;
	struct ehprof_sample sample; /* with the sum of weights; words follow */
};

/* Samples that the backend dropped, by cause. */
struct drops {
	uint64_t count[EHPROF_NR_DROPS], weight[EHPROF_NR_DROPS];
};

/* All but @limits is zero at first. */
struct stack_counts {
	const struct recorder_limits *limits;
	uint64_t start_ns, duration_ns;
	struct drops drops; /* in its time */

	struct hash_index index; /* gives a place in @stacks, plus one */
	VEC(struct counted_stack *) stacks;
	size_t bytes, granted_bytes;
	uint64_t refused_ns; /* when more memory was last refused */
	uint64_t weight; /* of all stacks; it stops at PROFILE_MAX_TOTAL */

	VEC(struct stack_moment) moments;
	uint64_t step_ns; /* it grows when the moments would take too much memory */
};

/*
 * Returns the stack that @sample was counted in, whose count is 1 if it is new.
 * With no memory left, that one has no frames and stops with EHPROF_STOP_NO_ROOM.
 * A NULL @process matches any, and the caller then sets that of a new stack.
 */
struct counted_stack *stack_counts_add(struct stack_counts *counts,
				       const struct ehprof_sample *sample,
				       const struct process *process,
				       uint64_t now_ns);
/* Keeps the time of each sample of @stack, which must be new. */
void stack_counts_keep_times(struct stack_counts *counts,
			     struct counted_stack *stack);
void stack_counts_free(struct stack_counts *counts);

#endif
