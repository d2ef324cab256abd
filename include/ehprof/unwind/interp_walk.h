/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows an interpreter's frames by its layout. */
#ifndef EHPROF_UNWIND_INTERP_WALK_H
#define EHPROF_UNWIND_INTERP_WALK_H

#include "ehprof/interp_layout.h"
#include "ehprof/unwind/unwinder.h"

/* The sampled thread. */
struct ehprof_interp_task {
	u64 anchor; /* where the layout's is mapped */
	u64 stack_pointer, thread_pointer;
	u64 main_stack_top; /* no frame lies between it and the arguments; or 0 */
};

bool ehprof_interp_is_valid(const struct ehprof_interp_layout *layout);

/* The anchor's address, or 0 if this mapping of the layout's DSO lacks it. */
u64 ehprof_interp_anchor(const struct ehprof_interp_layout *layout,
			 const struct ehprof_exec_mapping *mapping);

/*
 * Writes up to @max_words and returns their number: 0 if the thread has no
 * frames. @layout is valid. It goes on with the budget and the ranges that an
 * unwind has left in @unwinder. With no find_memory(), it needs no unwind before
 * it, and reads everything by read_absent().
 */
unsigned int ehprof_interp_follow(struct ehprof_unwinder *unwinder,
				  const struct ehprof_interp_layout *layout,
				  const struct ehprof_interp_task *task,
				  u64 *words, unsigned int max_words);

#endif
