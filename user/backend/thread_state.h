/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread's state, and the flags of a sample that only the reader sets. */
#ifndef EHPROF_BACKEND_THREAD_STATE_H
#define EHPROF_BACKEND_THREAD_STATE_H

#include <stdbool.h>

#include "ehprof/threads.h"

enum thread_state {
	THREAD_RUNNING, /* as in every sample that a backend takes */
	THREAD_RUNNABLE,
	THREAD_SLEEPING,
	THREAD_UNINTERRUPTIBLE,
	THREAD_IDLE,
	THREAD_STOPPED,
	THREAD_FROZEN,
	THREAD_ZOMBIE,
};

/* The backend only wants to know whether this stack copy is long enough. */
#define SAMPLE_PROBE 0x0400
/* The reader made this sample, whose weight is a serial number until it is unwound. */
#define SAMPLE_HELD 0x0800
#define SAMPLE_STATE_SHIFT 12

enum thread_state thread_state_of(const struct ehprof_thread *thread);
/* Such as "sleeping". */
const char *thread_state_name(enum thread_state state);

static inline bool thread_state_is_waiting(enum thread_state state)
{
	return state > THREAD_RUNNABLE;
}

static inline enum thread_state sample_state(const struct ehprof_sample *sample)
{
	return sample->record.flags >> SAMPLE_STATE_SHIFT;
}

static inline void sample_set_state(struct ehprof_sample *sample,
				    enum thread_state state)
{
	sample->record.flags &= (1 << SAMPLE_STATE_SHIFT) - 1;
	sample->record.flags |= state << SAMPLE_STATE_SHIFT;
}

#endif
