/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Counts waits that have not ended, which no event of the scheduler reports. */
#ifndef EHPROF_RECORDER_THREADS_OPEN_WAITS_H
#define EHPROF_RECORDER_THREADS_OPEN_WAITS_H

#include "recorder/recorder_state.h"

/* Returns false to leave the thread out. It is called with the recorder's lock. */
typedef bool wait_fn(void *context, const struct ehprof_thread *thread,
		     uint64_t *weight, uint64_t *wait_ns);

/*
 * Gives every interval a sample for each target thread that waits, but for kernel
 * threads. @weigh is asked once the thread's stack is known. A thread that has not
 * run since the last call is not read again. The caller must not hold the lock.
 */
void recorder_add_waits(struct recorder *rec, wait_fn *weigh, void *context);

#endif
