/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes samples of threads that are not on a CPU, some of one process at a time. */
#ifndef EHPROF_RECORDER_THREADS_STACK_BATCH_H
#define EHPROF_RECORDER_THREADS_STACK_BATCH_H

#include "backend/backend.h"
#include "recorder/threads/futex_wait.h"
#include "recorder/threads/read_guard.h"
#include "runtimes/runtimes.h"

struct thread_read {
	uint32_t tid;
	/* What an earlier copy of its stack lacked, or 0. */
	uint64_t missing_address;

	enum {
		READ_NOT_TRIED, /* the batch had taken all its memory */
		READ_GONE,
		READ_RAN, /* it was on a CPU meanwhile */
		READ_DONE,
	} outcome;
	struct ehprof_thread thread; /* if it ran, or is done */
	struct mutex_wait mutex;
	/* If it is done. It has a stack copy unless it has a stop reason. */
	struct ehprof_sample *sample;
};

typedef VEC(struct ehprof_mapping) mapping_list;

struct stack_batch {
	/* Returns false if the thread has gone. Mappings that stay busy give none. */
	bool (*list_mappings)(void *context, uint32_t tid, uint32_t isa,
			      mapping_list *out);
	void *context;
	struct backend *backend;
	struct runtimes *runtimes;
	size_t most_bytes; /* for all samples together */
	size_t count;
	struct thread_read reads[];
};

/* Without a @thread, it reads no memory, and the samples have no user frames. */
guarded_fn stack_batch_read;
/* Frees the batch with its samples. */
void stack_batch_free(void *job);

#endif
