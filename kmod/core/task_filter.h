/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which tasks a capture samples, and the ids by which it reports them. */
#ifndef EHPROF_CORE_TASK_FILTER_H
#define EHPROF_CORE_TASK_FILTER_H

#include "compat/compat.h"

#include <linux/cred.h>

#include "ehprof/threads.h"

#define EHPROF_MAX_GENERATIONS 128

/* It is fixed once the capture is configured, so it needs no lock. */
struct ehprof_task_filter {
	enum ehprof_target kind;
	struct pid *target;
	struct pid *opener; /* keeps @pid_ns alive */
	struct pid_namespace *pid_ns;
	/* This alone can change. A sample that meets the change may be missed. */
	struct ehprof_targets list;
};

/* The caller must destroy @filter even if this fails. */
int ehprof_task_filter_init(struct ehprof_task_filter *filter,
			    const struct ehprof_config *config);
void ehprof_task_filter_destroy(struct ehprof_task_filter *filter);

/* These three run under RCU. The first leaves the numbers alone if it knows none. */
void ehprof_read_cgroups(struct task_struct *task, u32 *set_out, u64 *id_out);
bool ehprof_task_filter_lists(const struct ehprof_task_filter *filter,
			      struct task_struct *task);

static __always_inline bool
ehprof_task_filter_matches(const struct ehprof_task_filter *filter,
			   struct task_struct *task)
{
	unsigned int i;

	ehprof_assert(rcu_read_lock_held());
	if (filter->kind == EHPROF_TARGET_MACHINE)
		return true;
	/* Once a task has been reaped, its links to others may dangle. */
	if (!pid_alive(task))
		return false;
	if (filter->kind == EHPROF_TARGET_PROCESS)
		return task_tgid(task) == filter->target;
	if (filter->kind == EHPROF_TARGET_LIST)
		return ehprof_task_filter_lists(filter, task);
	for (i = 0; i < EHPROF_MAX_GENERATIONS && task->pid; i++) {
		task = rcu_dereference(task->real_parent);
		if (task_tgid(task) == filter->target)
			return true;
	}
	return false;
}

/*
 * The ids by which @task opens files, under RCU. current_fsuid() will
 * not do: inside a call to overlayfs, for one, it gives those of the mounter.
 */
static inline void ehprof_task_user(struct task_struct *task, u32 *uid,
				    u32 *gid)
{
	const struct cred *cred = __task_cred(task);

	ehprof_assert(rcu_read_lock_held());
	*uid = __kuid_val(cred->fsuid);
	*gid = __kgid_val(cred->fsgid);
}

#endif
