/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Every thread's stack now. */
#ifndef EHPROF_RECORDER_THREADS_THREAD_DUMP_H
#define EHPROF_RECORDER_THREADS_THREAD_DUMP_H

#include "recorder/recorder.h"
#include "recorder/threads/dump_text.h"

struct dump_options {
	pid_t pid; /* one of the recorder's targets, or 0 for them all */
	/* Only @label and its context count. The thread labels are always there. */
	struct interval_options labels;
	/* The recorder is started if a thread is on a CPU. */
	bool starts_timer;
};

/*
 * Any thread may call it, and it waits a bounded time. A thread that stays on its CPU
 * has a stack only if the recorder samples the CPU clock. The error's code is ESRCH
 * if there is no thread to dump.
 */
struct error *recorder_dump(struct recorder *rec,
			    const struct dump_options *opts,
			    struct thread_dump **out);
void thread_dump_free(struct thread_dump *dump);
DEFINE_CLEANUP(struct thread_dump *, thread_dump_free)

#endif
