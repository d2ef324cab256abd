// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks up a capture's target, and holds the references to it. */
#include "core/task_filter.h"

#include <linux/cgroup.h>
#include <linux/jhash.h>
#include <linux/pid_namespace.h>

void ehprof_read_cgroups(struct task_struct *task, u32 *set_out, u64 *id_out)
{
#ifdef CONFIG_CGROUPS
	const struct css_set *set = rcu_dereference(task->cgroups);

	/* Late in an exit, old kernels move a task to the root groups. */
	smp_rmb(); /* so the set is read before that is ruled out */
	if (!READ_ONCE(task->fs))
		return;
	/* The controllers mostly tell a set from an earlier one at its address. */
	*set_out =
		jhash2((const u32 *)set->subsys, sizeof(set->subsys) / (sizeof(u32)), hash_ptr((void *)set, 32)) ?:
			1;
#if HAVE_CGROUP_ID
	*id_out = cgroup_id(set->dfl_cgrp);
#endif
#else
	*set_out = 1;
#endif
}

static bool has_id(const u32 *ids, unsigned int room, u32 id)
{
	for (; room && *ids; room--)
		if (*ids++ == id)
			return true;
	return false;
}

bool ehprof_task_filter_lists(const struct ehprof_task_filter *filter,
			      struct task_struct *task)
{
	const struct ehprof_targets *list = &filter->list;
	unsigned int left = list->with_descendants ? EHPROF_MAX_GENERATIONS : 1,
		     i;
	u32 set = 0;
	u64 id = 0;

	if (list->cgroups[0])
		ehprof_read_cgroups(task, &set, &id);
	if (has_id(list->cgroups, ARRAY_SIZE(list->cgroups), set) ||
	    has_id(list->cgroups, ARRAY_SIZE(list->cgroups), id))
		return true;
	for (; left-- && task->pid; task = rcu_dereference(task->real_parent)) {
		if (has_id(list->pids, ARRAY_SIZE(list->pids),
			   task_tgid_nr_ns(task, filter->pid_ns)))
			return true;
		for (i = 0; i < ARRAY_SIZE(list->names) && *list->names[i]; i++)
			if (!strncmp(list->names[i], task->group_leader->comm,
				     TASK_COMM_LEN))
				return true;
	}
	return false;
}

int ehprof_task_filter_init(struct ehprof_task_filter *filter,
			    const struct ehprof_config *config)
{
	struct task_struct *task;

	filter->kind = config->target;
	filter->opener = get_pid(task_pid(current));
	filter->pid_ns = ns_of_pid(filter->opener);
	if (filter->kind == EHPROF_TARGET_MACHINE ||
	    filter->kind == EHPROF_TARGET_LIST)
		return 0;
	rcu_read_lock();
	task = pid_task(find_vpid(config->pid), PIDTYPE_PID);
	if (task)
		filter->target = get_pid(task_tgid(task));
	rcu_read_unlock();
	return filter->target ? 0 : -ESRCH;
}

void ehprof_task_filter_destroy(struct ehprof_task_filter *filter)
{
	put_pid(filter->target);
	put_pid(filter->opener);
	filter->target = filter->opener = NULL;
}
