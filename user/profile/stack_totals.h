/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The distinct stacks of a view, sorted, so that those under one box of a flame
 * graph stand side by side.
 */
#ifndef EHPROF_PROFILE_STACK_TOTALS_H
#define EHPROF_PROFILE_STACK_TOTALS_H

#include "profile/frame_names.h"
#include "profile/units.h"
#include "util/error.h"

struct stack {
	union {
		const uint32_t *frames; /* root first, from the thread if any */
		size_t start; /* until the frames can no longer move */
	};
	uint32_t depth; /* never 0 */
	int64_t value, base; /* not both 0; the base is not scaled */
};

struct stack_totals {
	struct frame_names names;
	VEC(struct stack) list;
	VEC(uint32_t) frames;
};

/* Borrows the profile's strings. */
void stack_totals_init(struct stack_totals *stacks, const struct view *view);
void stack_totals_free(struct stack_totals *stacks);
#define AUTO_STACK_TOTALS CLEANUP(stack_totals_free)

/* Fails if a stack's value is negative, which no box can show. */
struct error *stack_totals_check_drawable(const struct stack_totals *stacks);
/* How many frames two stacks share, from the root. */
uint32_t stack_shared(const struct stack *a, const struct stack *b);

#endif
