// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes the candidates from /proc, and asks the backend which are targets. */
#include "recorder/threads/thread_list.h"

#include <unistd.h>

#include "runtimes/procfs.h"

bool thread_look(struct backend *backend, uint32_t tid,
		 struct ehprof_thread *out)
{
	*out = (struct ehprof_thread){ .sample.tid = tid };
	return backend->ops->thread && !backend->ops->thread(backend, out) &&
	       out->is_target;
}

static void add_process(struct backend *backend, uint32_t pid, thread_list *out)
{
	AUTO_VEC id_list tids = { 0 };
	struct ehprof_thread thread;

	if (!thread_look(backend, pid, &thread) ||
	    thread.sample.pid == (uint32_t)getpid())
		return;
	if (thread.nr_threads == 1)
		vec_push(&tids, pid);
	else
		procfs_list_threads((pid_t)pid, &tids);
	vec_for_each(tid, &tids)
		vec_push(out, { thread.sample.pid, *tid });
}

void thread_list_read(struct backend *backend, pid_t only, thread_list *out)
{
	AUTO_VEC id_list pids = { 0 };

	out->count = 0;
	if (only)
		vec_push(&pids, (uint32_t)only);
	else
		procfs_list_processes(&pids);
	vec_for_each(pid, &pids)
		add_process(backend, *pid, out);
}

size_t thread_list_run(const thread_list *list, size_t first)
{
	size_t end = first;

	while (end < list->count &&
	       list->items[end].pid == list->items[first].pid)
		end++;
	return end - first;
}
