/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The threads that a capture has as its targets. */
#ifndef EHPROF_RECORDER_THREADS_THREAD_LIST_H
#define EHPROF_RECORDER_THREADS_THREAD_LIST_H

#include "backend/backend.h"
#include "util/vec.h"

struct thread_id {
	uint32_t pid, tid;
};

typedef VEC(struct thread_id) thread_list;

/* Returns false if the thread has gone, or is no target. */
bool thread_look(struct backend *backend, uint32_t tid,
		 struct ehprof_thread *out);
/*
 * Fills @out with the threads of process @only, or with 0 those of every target.
 * A process's threads are together. The reader's own are left out.
 */
void thread_list_read(struct backend *backend, pid_t only, thread_list *out);
/* How many from the index @first on are of one process. */
size_t thread_list_run(const thread_list *list, size_t first);

#endif
