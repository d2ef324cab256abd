// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * From Linux 5.5, a group of version 2 has its folder's inode number as its id. Any
 * other is known only by the sets of groups that its present tasks are in.
 */
#include "recorder/cgroup_folders.h"

#include <dirent.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "util/file.h"

#define VERSION_1_MAGIC 0x27e0eb
#define VERSION_2_MAGIC 0x63677270
#define MAX_FOLDERS 65536
#define MAX_LIST_BYTES (32U << 20)

typedef VEC(char *) path_list;

static void path_list_free(path_list *paths)
{
	vec_for_each(path, paths)
		free(*path);
	vec_free(paths);
}

/* 0 unless @path is a control group's folder. */
static int version_of(const char *path)
{
	struct statfs system;
	struct stat status;

	if (stat(path, &status) || !S_ISDIR(status.st_mode) ||
	    statfs(path, &system))
		return 0;
	return system.f_type == VERSION_2_MAGIC ?
		       2 :
		       system.f_type == VERSION_1_MAGIC;
}

/* @top and all the folders below it, the shallowest first. */
static void list_folders(const char *top, path_list *out)
{
	vec_push(out, xstrdup(top));
	for (size_t i = 0; i < out->count && out->count < MAX_FOLDERS; i++) {
		DIR *folder = opendir(out->items[i]);

		if (!folder)
			continue;
		for (const struct dirent *entry; (entry = readdir(folder));)
			if (entry->d_type == DT_DIR &&
			    strcmp(entry->d_name, ".") != 0 &&
			    strcmp(entry->d_name, "..") != 0)
				vec_push(out, xasprintf("%s/%s", out->items[i],
							entry->d_name));
		closedir(folder);
	}
}

/* Those that systemd keeps its units in come first. */
static void list_hierarchies(path_list *out)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char strings[2 * PATH_MAX];
	struct mntent mount;

	for (int pass = 0; mounts && pass < 2; pass++, rewind(mounts))
		while (getmntent_r(mounts, &mount, strings, sizeof(strings)))
			if (pass ? !strcmp(mount.mnt_type, "cgroup") :
				   !strcmp(mount.mnt_type, "cgroup2") ||
					    hasmntopt(&mount, "name=systemd"))
				vec_push(out, xstrdup(mount.mnt_dir));
	if (mounts)
		endmntent(mounts);
}

static bool is_unit(const char *folder, const char *name)
{
	const char *last = strrchr(folder, '/') + 1;
	size_t length = strlen(name);

	return !strncmp(last, name, length) &&
	       (!last[length] || !strcmp(last + length, ".service"));
}

static char *find_in(const char *hierarchy, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", hierarchy, name);
	CLEANUP(path_list_free) path_list folders = { 0 };

	if (version_of(path))
		return TAKE(path);
	if (!strchr(name, '/'))
		list_folders(hierarchy, &folders);
	for (size_t i = 1; i < folders.count; i++)
		if (is_unit(folders.items[i], name))
			return TAKE(folders.items[i]);
	return NULL;
}

struct error *cgroup_folder_find(const char *name, char **folder)
{
	CLEANUP(path_list_free) path_list hierarchies = { 0 };

	if (!*name)
		return error_usage("--cgroup needs a path or a unit's name");
	*folder = version_of(name) ? xstrdup(name) : NULL;
	list_hierarchies(&hierarchies);
	vec_for_each(hierarchy, &hierarchies)
		*folder = *folder ?: find_in(*hierarchy, name);
	if (*folder)
		return NULL;
	if (!hierarchies.count)
		return error_new(
			"--cgroup needs a cgroup file system, and none is mounted: use -p or --process");
	return error_new(
		"no control group or running unit is named '%s': see /proc/PID/cgroup",
		name);
}

static void add_number(id_list *numbers, uint32_t number)
{
	vec_for_each(each, numbers)
		if (*each == number)
			return;
	if (number)
		vec_push(numbers, number);
}

static void add_sets(const char *folder, int version, struct backend *backend,
		     id_list *numbers)
{
	AUTO_FREE char *threads = xasprintf(
		"%s/%s", folder, version == 1 ? "tasks" : "cgroup.threads");
	AUTO_FREE char *processes = xasprintf("%s/cgroup.procs", folder);
	AUTO_BUF struct buf text = { 0 };
	char *end;

	error_free(file_read(access(threads, F_OK) ? processes : threads,
			     MAX_LIST_BYTES, &text));
	for (const char *at = buf_text(&text);; at = end) {
		struct ehprof_task_cgroups task = { .tid = (uint32_t)strtoul(
							    at, &end, 10) };

		if (end == at)
			return;
		if (!backend->ops->task_cgroups(backend, &task))
			add_number(numbers, task.cgroup_set);
	}
}

void cgroup_folder_list(const char *folder, struct backend *backend,
			id_list *numbers)
{
	struct ehprof_task_cgroups own = { .tid = (uint32_t)getpid() };
	CLEANUP(path_list_free) path_list folders = { 0 };
	int version = version_of(folder);

	backend->ops->task_cgroups(backend, &own);
	if (version)
		list_folders(folder, &folders);
	vec_for_each(each, &folders) {
		struct stat status;

		if (version == 1 || !own.cgroup_id)
			add_sets(*each, version, backend, numbers);
		else if (!stat(*each, &status))
			add_number(numbers, (uint32_t)status.st_ino);
	}
}
