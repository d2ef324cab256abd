/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Runs a job that reads a process's memory on a thread that can be left behind. Such
 * a read waits for the process's mmap lock, or for the file system that a page is in.
 */
#ifndef EHPROF_RECORDER_THREADS_READ_GUARD_H
#define EHPROF_RECORDER_THREADS_READ_GUARD_H

#include <sys/types.h>

#include "util/thread.h"
#include "util/vec.h"

struct guarded_thread;
typedef void guarded_fn(struct guarded_thread *thread, void *job);

/* All zero at first. One thread at a time may use it. */
struct read_guard {
	struct guarded_thread *ready;
	VEC(struct guarded_thread *) stuck;
	uint64_t cpu_ns; /* that its jobs have taken */
};

void read_guard_free(struct read_guard *guard);
/*
 * Returns true once @run has returned. Otherwise the process cannot be read for now,
 * and @job is passed to @discard, at once or when its thread wakes.
 */
bool read_guard_run(struct read_guard *guard, pid_t pid, uid_t uid,
		    guarded_fn *run, void (*discard)(void *job), void *job);

/*
 * A job puts these around each call that may block. Once the second has returned
 * false, the job has been left behind and may touch nothing but its own memory.
 */
void read_guard_enter(struct guarded_thread *thread);
bool read_guard_leave(struct guarded_thread *thread);

#endif
