/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows an interpreter's frames by its layout. */
#ifndef EHPROF_UNWIND_INTERP_WALK_H
#define EHPROF_UNWIND_INTERP_WALK_H

#include "ehprof/interp_layout.h"
#include "ehprof/unwind/unwinder.h"

bool ehprof_interp_is_valid(const struct ehprof_interp_layout *layout);

/*
 * Writes up to @max_words and returns their number: 0 if the thread has no
 * frames. @layout is valid, and @mapping is of its DSO. It goes on with the
 * budget, the ranges and the stack pointer that an unwind has left in @unwinder.
 */
unsigned int ehprof_interp_follow(struct ehprof_unwinder *unwinder,
				  const struct ehprof_interp_layout *layout,
				  const struct ehprof_exec_mapping *mapping,
				  u64 thread_pointer, u64 *words,
				  unsigned int max_words);

#endif
