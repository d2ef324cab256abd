/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What a sample says of its task: ids, names, executable and control groups. */
#ifndef EHPROF_SAMPLE_TASK_INFO_H
#define EHPROF_SAMPLE_TASK_INFO_H

#include "dso/dso_table.h"

#include <linux/pid_namespace.h>

/* Tags of the processes that were sampled lately. */
struct ehprof_seen_tasks {
	u32 tags[512];
};

static inline bool ehprof_has_user_stack(const struct task_struct *task)
{
	return task->mm && !task->in_execve &&
	       !(task->flags & EHPROF_PF_NO_USER_CODE);
}

/* Fills in the ids and names of @task. Under RCU. */
static __always_inline void
ehprof_describe_task(const struct ehprof_task_filter *filter,
		     struct task_struct *task, struct ehprof_sample *sample)
{
	struct task_struct *parent;
	bool outermost = !filter->pid_ns->level;
	u64 born;

	memcpy(sample->comm, task->comm, sizeof(sample->comm));
	memcpy(sample->process_comm, task->comm, sizeof(sample->comm));
	ehprof_task_user(task, &sample->uid, &sample->gid);
	sample->cgroup_id = sample->cgroup_set = sample->executable = 0;
	sample->pid = outermost ? task->tgid : 0;
	sample->tid = outermost ? task->pid : 0;
	sample->parent_pid = sample->exec_id = 0;
	if (!pid_alive(task))
		return;

	parent = rcu_dereference(task->real_parent);
	if (outermost) {
		sample->parent_pid = parent->tgid;
	} else {
		sample->pid = task_tgid_nr_ns(task, filter->pid_ns);
		sample->tid = task_pid_nr_ns(task, filter->pid_ns);
		sample->parent_pid = task_tgid_nr_ns(parent, filter->pid_ns);
	}
	memcpy(sample->process_comm, task->group_leader->comm,
	       sizeof(sample->comm));
	/* The type of start_time has varied, and only its bits matter here. */
	memcpy(&born, &task->group_leader->start_time, sizeof(born));
	sample->exec_id =
		(u32)(born ^ born >> 32) + (u32)ehprof_exec_count(task);
}

/*
 * Adds the last two to @sample, whose ids are set. Returns true if the reader may
 * not know these groups, and should look while the task lives. Under RCU, and
 * under task_lock() unless @task is the current one.
 */
bool ehprof_task_info_add(struct ehprof_dso_table *dsos,
			  struct ehprof_seen_tasks *tasks,
			  struct task_struct *task,
			  struct ehprof_sample *sample);

#endif
