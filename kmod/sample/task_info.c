// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The executable and control groups of a task. No exported function gives the
 * path of every hierarchy, so a sample carries only a number for the groups. The
 * reader takes the paths from /proc, for a task that has that number meanwhile.
 */
#include "sample/task_info.h"

#include <linux/jhash.h>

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
	ehprof_read_cgroups(task, &sample->cgroup_set, &sample->cgroup_id);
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
