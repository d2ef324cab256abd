// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks up a capture's target, and holds the references to it. */
#include "core/task_filter.h"

#include <linux/pid_namespace.h>

int ehprof_task_filter_init(struct ehprof_task_filter *filter,
			    const struct ehprof_config *config)
{
	struct task_struct *task;

	filter->kind = config->target;
	filter->opener = get_pid(task_pid(current));
	filter->pid_ns = ns_of_pid(filter->opener);
	if (filter->kind == EHPROF_TARGET_MACHINE)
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
