/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What is known of each process and thread, as of the entry of the queue that is in
 * hand. /proc shows a later state, so what is read there counts only if no entry
 * that is still queued can have changed it.
 */
#ifndef EHPROF_RECORDER_PERF_FOLLOWED_TASKS_H
#define EHPROF_RECORDER_PERF_FOLLOWED_TASKS_H

#include "recorder/heap/heap_search.h"
#include "recorder/perf/perf_queue.h"

struct followed_process {
	uint32_t pid, parent_pid, exec_id;
	struct process_user user;
	uint32_t cgroup_set; /* as last seen, in it or in its parent */
	bool knows_cgroups; /* that was since its exec, and so may label it */
	uint64_t identified_ns; /* when /proc gave those, or 0 */
	bool is_target, is_below_target, is_attached;

	address_space code;
	struct mapped_file *program; /* NULL if unknown */
	bool is_listed; /* @code lacks nothing */
	bool is_in_exec; /* its registers may still be the old program's */
	uint64_t listed_ns; /* when /proc was last asked for @code, or 0 */
	uint64_t gone_ns; /* when it was found to have gone, or 0 */
};

struct followed_thread {
	uint32_t pid;
	uint32_t attach; /* the latest whose events it has been seen to have */
	char name[16]; /* empty if unknown */
	uint64_t gone_ns;
};

/* All zero at first, but for the first four. Each call needs the lock of the lookups. */
struct followed_tasks {
	struct perf_queue *queue;
	struct mapped_files *files;
	struct heap_targets targets;
	bool reads_cgroups;

	struct map processes, threads;
	uint32_t last_exec_id;
};

void followed_tasks_free(struct followed_tasks *self);
/* These three add the task if it is new. It lasts until the next sweep. */
struct followed_process *followed_process(struct followed_tasks *self,
					  uint32_t pid);
struct followed_thread *followed_thread(struct followed_tasks *self,
					uint32_t pid, uint32_t tid);
const char *followed_name(struct followed_tasks *self, uint32_t pid,
			  uint32_t tid);
/* Brings its user and control groups up to date, and whether it is a target. */
void followed_tasks_identify(struct followed_tasks *self,
			     struct followed_process *process, uint32_t tid);

void followed_tasks_set_targets(struct followed_tasks *self,
				const struct ehprof_targets *list);

/* For an entry that is neither a sample nor part of a gap. */
void followed_tasks_apply(struct followed_tasks *self,
			  const struct perf_entry *entry);
/* For a listing that was started after the entry in hand was taken. */
void followed_tasks_add_listing(struct followed_tasks *self,
				struct followed_process *process,
				const struct maps_listing *listing);
/* After records were lost. */
void followed_tasks_forget_all(struct followed_tasks *self);
/* Frees the tasks that had gone well before the entries read at @oldest_ns. */
void followed_tasks_sweep(struct followed_tasks *self, uint64_t oldest_ns);

#endif
