/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names the stacks of crashes on a thread that starts with the first one. */
#ifndef EHPROF_RECORDER_CRASHES_H
#define EHPROF_RECORDER_CRASHES_H

#include "recorder/recorder_state.h"

/* Unless it says otherwise, each call needs the recorder's lock. */

/*
 * A thread that has called a bad pointer is in no code. For such a @sample, this
 * gives one whose stack copy goes on from the caller, to be freed; else NULL.
 */
struct ehprof_sample *
crashes_leave_bad_call(const struct ehprof_sample *sample);
/* Queues a finished @sample. Returns the counts that hold its stack, or NULL. */
struct stack_counts *crashes_add(struct recorder *rec,
				 const struct ehprof_sample *sample);
/* When the oldest crash that still needs its names arrived, or UINT64_MAX. */
uint64_t crashes_oldest_ns(const struct crashes *crashes);
/* Waits a bounded time until all that were queued have been reported. */
void crashes_wait(struct recorder *rec);
/* Returns false, and frees nothing, if the thread is stuck. */
bool crashes_close(struct recorder *rec);

#endif
