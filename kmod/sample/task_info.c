// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The executable and control groups of a task. No exported function gives the
 * path of every hierarchy, so a sample carries only a number for the groups. The
 * reader takes the paths from /proc, for a task that has that number meanwhile.
 */
#include "sample/task_info.h"

#include <linux/cgroup.h>
#include <linux/hash.h>
#include <linux/jhash.h>

#include "dso/dso_file.h"

/* Under RCU. */
static void read_cgroups(struct task_struct *task, u32 *set_out, u64 *id_out)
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

int ehprof_task_cgroups(struct ehprof_task_cgroups *request)
{
	struct task_struct *task;

	request->cgroup_set = 0;
	request->cgroup_id = 0;
	rcu_read_lock();
	task = pid_task(find_vpid(request->tid), PIDTYPE_PID);
	/* /proc gives the root for each version 1 group of a task that exits. */
	if (task && !(READ_ONCE(task->flags) & PF_EXITING))
		read_cgroups(task, &request->cgroup_set, &request->cgroup_id);
	rcu_read_unlock();
	return task ? 0 : -ESRCH;
}

/* Hard links and bind mounts give one inode many names, and rules match names. */
static void identify_executable(struct file *file,
				struct ehprof_identity *identity)
{
	const struct path *path = file_user_path(file);

	ehprof_identify(file_inode(file), EHPROF_DSO_EXECUTABLE, identity);
	identity->where = path->dentry;
	identity->generation ^= READ_ONCE(path->dentry->d_name.hash) ^
				hash_ptr(path->mnt, 32);
}

static u32 executable_id(struct ehprof_dso_table *dsos,
			 struct task_struct *task)
{
	struct ehprof_identity identity;
	struct ehprof_dso *dso;
	struct file *file;

	if (!task->mm || task->flags & PF_KTHREAD)
		return 0;
	file = ehprof_get_exe_file(task->mm);
	if (!file)
		return 0;
	identify_executable(file, &identity);
	dso = ehprof_dso_table_find(dsos, &identity);
	if (!dso)
		dso = ehprof_dso_table_add(dsos, &identity, NULL, file,
					   ehprof_owner_of(dsos, task,
							   EHPROF_ISA_NONE));
	if (dso)
		ehprof_dso_file_keep(dsos, dso, file);
	/* The last fput() leaves its work for later, so an interrupt may call it. */
	fput(file);
	return dso ? dso->id : 0;
}

bool ehprof_task_info_add(struct ehprof_dso_table *dsos,
			  struct ehprof_seen_tasks *tasks,
			  struct task_struct *task,
			  struct ehprof_sample *sample)
{
	u32 tag, *seen;

	ehprof_assert(rcu_read_lock_held());
	sample->executable = executable_id(dsos, task);
	read_cgroups(task, &sample->cgroup_set, &sample->cgroup_id);
	if (!sample->cgroup_set || task->flags & PF_KTHREAD)
		return false;

	/* CPUs race for an entry, which at worst wakes the reader once more. */
	tag = jhash_3words(sample->pid, sample->exec_id, sample->cgroup_set,
			   (u32)sample->cgroup_id);
	seen = &tasks->tags[tag % ARRAY_SIZE(tasks->tags)];
	if (READ_ONCE(*seen) == tag)
		return false;
	WRITE_ONCE(*seen, tag);
	return true;
}
