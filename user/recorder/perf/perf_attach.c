// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Chooses between events for all tasks, whose samples are then filtered, and events
 * for each thread of the targets. The first see a process from its very start, but
 * need privileges and copy every busy task's stack.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "recorder/perf/perf_state.h"

/* A process that keeps starting threads has passed the events on to the rest. */
#define MAX_ROUNDS 4
/* Past so many threads times CPUs, events for all tasks are cheaper. */
#define MANY_SETS 2048

static void raise_descriptor_limit(void)
{
	struct rlimit files;

	if (getrlimit(RLIMIT_NOFILE, &files))
		return;
	files.rlim_cur = files.rlim_max;
	setrlimit(RLIMIT_NOFILE, &files);
}

/* Returns false with errno set. */
static bool attach_process(struct perf *self, uint32_t pid)
{
	AUTO_MAP struct map done = { 0 };
	uint32_t live_tid = 0;
	size_t before;
	int rounds = 0;

	do {
		AUTO_VEC id_list tids = { 0 };

		before = done.count;
		procfs_list_threads((pid_t)pid, &tids);
		vec_for_each(tid, &tids) {
			if (map_get_number(&done, *tid))
				continue;
			map_put_number(&done, *tid, 1);
			if (perf_events_attach(&self->events, (pid_t)*tid))
				live_tid = live_tid ?: *tid;
			else if (errno != ESRCH && procfs_lives_on((pid_t)*tid))
				return false;
		}
	} while (done.count > before && ++rounds < MAX_ROUNDS);
	errno = ESRCH;
	if (!live_tid)
		return false;
	followed_process(&self->tasks, pid)->is_attached = true;
	perf_queue_add_first(&self->queue, ENTRY_ATTACHED, pid, live_tid);
	return true;
}

static bool is_own(uint32_t pid)
{
	AUTO_FREE char *path = xasprintf("/proc/%u", pid);
	struct stat status;

	return !stat(path, &status) && status.st_uid == geteuid();
}

static void list_targets(const struct perf *self, bool only_own, id_list *out)
{
	AUTO_VEC id_list pids = { 0 };

	if (self->tasks.targets.kind == EHPROF_TARGET_PROCESS) {
		vec_push(out, (uint32_t)self->tasks.targets.pid);
		return;
	}
	procfs_list_processes(&pids);
	vec_for_each(pid, &pids) {
		const struct followed_process *known =
			map_get(&self->tasks.processes, *pid);

		if (*pid != (uint32_t)getpid() &&
		    !(known && known->is_attached) &&
		    (!only_own || is_own(*pid)) &&
		    heap_targets_have(&self->tasks.targets, (pid_t)*pid))
			vec_push(out, *pid);
	}
}

void perf_attach_new_targets(struct perf *self)
{
	AUTO_VEC id_list pids = { 0 };

	perf_events_prune(&self->events);
	list_targets(self, true, &pids);
	/* One that refuses is not tried again. */
	vec_for_each(pid, &pids)
		if (!attach_process(self, *pid))
			followed_process(&self->tasks, *pid)->is_attached =
				true;
}

static size_t count_sets(const struct perf *self, const id_list *pids)
{
	AUTO_VEC id_list tids = { 0 };

	vec_for_each(pid, pids)
		procfs_list_threads((pid_t)*pid, &tids);
	return tids.count * self->events.cpus.count;
}

/* A pid that was named must be had. Of a name's processes, any one will do. */
static struct error *attach_each(struct perf *self, const id_list *pids)
{
	struct error *refusal = NULL;

	raise_descriptor_limit();
	vec_for_each(pid, pids) {
		bool is_named = self->tasks.targets.kind ==
				EHPROF_TARGET_PROCESS;

		for (size_t i = 0;
		     i < ARRAY_SIZE(self->tasks.targets.list.pids); i++)
			is_named |= self->tasks.targets.list.pids[i] == *pid;
		if (attach_process(self, *pid) || (errno == ESRCH && !is_named))
			continue;
		is_named |= errno == EMFILE;
		refusal = error_first(perf_events_refusal(&self->events,
							  (pid_t)*pid),
				      refusal);
		if (is_named)
			return refusal;
	}
	if (!self->events.sets.count)
		return refusal;
	self->is_narrowed = refusal;
	error_free(refusal);
	return NULL;
}

struct error *perf_attach(struct perf *self)
{
	const struct heap_targets *targets = &self->tasks.targets;
	bool is_open_ended = targets->kind == EHPROF_TARGET_MACHINE ||
			     *targets->list.names[0] ||
			     targets->list.cgroups[0];
	AUTO_VEC id_list pids = { 0 };

	if (self->command_pid && targets->kind == EHPROF_TARGET_DESCENDANTS)
		return attach_process(self, (uint32_t)self->command_pid) ?
			       NULL :
			       perf_events_refusal(&self->events,
						   self->command_pid);
	if (targets->kind != EHPROF_TARGET_MACHINE)
		list_targets(self, false, &pids);
	if ((is_open_ended || !pids.count ||
	     count_sets(self, &pids) > MANY_SETS) &&
	    perf_events_attach(&self->events, PERF_ALL_TASKS))
		return NULL;
	self->scans = is_open_ended || !pids.count;
	if (targets->kind != EHPROF_TARGET_MACHINE)
		return attach_each(self, &pids);
	if (!self->may_narrow || (errno != EACCES && errno != EPERM))
		return perf_events_refusal(&self->events, PERF_ALL_TASKS);
	self->is_narrowed = true;
	raise_descriptor_limit();
	perf_attach_new_targets(self);
	return NULL;
}
