// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks the targets that the user named, and keeps the backend's list up to date. */
#include "recorder/targets.h"

#include <unistd.h>

#include "recorder/cgroup_folders.h"
#include "util/text.h"

#define LIMIT(list) ARRAY_SIZE(((struct ehprof_targets *)NULL)->list)
/* The kernel keeps no more of a process's name. */
#define NAME_BYTES 15

void targets_free(struct targets *targets)
{
	vec_for_each(folder, &targets->cgroups)
		free(*folder);
	vec_free(&targets->pids);
	vec_free(&targets->names);
	vec_free(&targets->cgroups);
}

static bool has_pid(const struct targets *targets, uint32_t pid)
{
	vec_for_each(each, &targets->pids)
		if (*each == pid)
			return true;
	return false;
}

struct error *targets_add_pid(struct targets *targets, uint32_t pid)
{
	if (targets->pids.count == LIMIT(pids))
		return error_usage(
			"-p takes at most %zu pids: use --process, --cgroup or --children",
			LIMIT(pids));
	if (!has_pid(targets, pid))
		vec_push(&targets->pids, pid);
	return NULL;
}

struct error *targets_add_name(struct targets *targets, const char *name)
{
	if (!*name)
		return error_usage("--process needs a name: see 'ps -e'");
	if (targets->names.count == LIMIT(names))
		return error_usage(
			"--process takes at most %zu names: use --cgroup or -a",
			LIMIT(names));
	vec_push(&targets->names, name);
	return NULL;
}

struct error *targets_add_cgroup(struct targets *targets, const char *name)
{
	char *folder;

	TRY(cgroup_folder_find(name, &folder));
	vec_push(&targets->cgroups, folder);
	return NULL;
}

static struct error *check_name(const char *name)
{
	AUTO_FREE char *wanted = xstrndup(name, NAME_BYTES);
	AUTO_FREE char *similar = NULL;
	AUTO_VEC id_list pids = { 0 };

	procfs_list_processes(&pids);
	vec_for_each(pid, &pids) {
		AUTO_BUF struct buf comm = { 0 };

		if (!procfs_read((pid_t)*pid, "comm", &comm))
			continue;
		buf_truncate(&comm, comm.size - 1);
		if (!strcmp(comm.data, wanted))
			return NULL;
		if (!similar &&
		    (strstr(comm.data, text_basename(wanted)) ||
		     !strncmp(comm.data, text_basename(name), NAME_BYTES) ||
		     text_typo_distance(wanted, comm.data) >= 0))
			similar = buf_take(&comm);
	}
	if (similar)
		return error_new("no process is named '%s': did you mean '%s'?",
				 name, similar);
	return error_new("no process is named '%s': see 'ps -e'", name);
}

struct error *targets_check(struct targets *targets)
{
	AUTO_VEC id_list given = targets->pids;

	targets->pids = (id_list){ 0 };
	vec_for_each(pid, &given) {
		struct procfs_status status;

		if (!procfs_status((pid_t)*pid, &status))
			return error_new(
				"no process has the pid %u: see 'ps ax'", *pid);
		if (procfs_has_gone((pid_t)*pid))
			return error_new(
				"process %u has exited, and its parent %d has yet to wait for it: try -p %d",
				*pid, (int)status.parent, (int)status.parent);
		/* A thread stands for its process. */
		TRY(targets_add_pid(targets, (uint32_t)status.process));
	}
	vec_for_each(name, &targets->names)
		TRY(check_name(*name));
	return NULL;
}

struct error *targets_apply(struct targets *targets, struct backend *backend)
{
	struct ehprof_targets list = { .with_descendants =
					       targets->with_children };
	AUTO_VEC id_list groups = { 0 };
	size_t kept = 0;

	vec_for_each(pid, &targets->pids)
		if (!procfs_has_gone((pid_t)*pid))
			list.pids[kept++] = *pid;
	for (size_t i = 0; i < kept; i++)
		targets->pids.items[i] = list.pids[i];
	targets->pids.count = kept;
	for (size_t i = 0; i < targets->names.count; i++)
		text_copy(list.names[i], sizeof(list.names[i]),
			  targets->names.items[i], NAME_BYTES);
	vec_for_each(folder, &targets->cgroups)
		cgroup_folder_list(*folder, backend, &groups);
	for (size_t i = 0; i < MIN(groups.count, LIMIT(cgroups)); i++)
		list.cgroups[i] = groups.items[i];
	if (backend->ops->set_targets(backend, &list))
		return error_from_errno("the module refused the targets");
	if (groups.count > LIMIT(cgroups))
		return error_new(
			"--cgroup covers more than %zu control groups: name one further down, or use -a",
			LIMIT(cgroups));
	return NULL;
}

bool targets_have_gone(const struct targets *targets)
{
	vec_for_each(pid, &targets->pids)
		if (!procfs_has_gone((pid_t)*pid))
			return false;
	return !targets->names.count && !targets->cgroups.count;
}

size_t targets_count_other_children(const struct targets *targets)
{
	AUTO_VEC id_list pids = { 0 };
	size_t count = 0;

	if (targets->with_children || !targets->pids.count ||
	    targets->names.count || targets->cgroups.count)
		return 0;
	procfs_list_processes(&pids);
	vec_for_each(pid, &pids) {
		struct procfs_status status;

		count += !has_pid(targets, *pid) &&
			 *pid != (uint32_t)getpid() &&
			 procfs_status((pid_t)*pid, &status) &&
			 has_pid(targets, (uint32_t)status.parent);
	}
	return count;
}
