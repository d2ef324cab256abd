// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the control groups that a sample's number stands for. */
#include "recorder/task_cgroups.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "runtimes/procfs.h"
#include "util/file.h"
#include "util/map.h"
#include "util/text.h"

#define MAX_FILE_BYTES 65536
#define FILEID_KERNFS 0xfe

static char *read_text(const char *path)
{
	AUTO_BUF struct buf text = { 0 };
	struct error *err = file_read(path, MAX_FILE_BYTES, &text);

	error_free(err);
	return err ? NULL : buf_take(&text);
}

static bool is_member(struct backend *backend, uint32_t tid,
		      const struct ehprof_sample *sample)
{
	struct ehprof_task_cgroups now = { .tid = tid };

	return !backend->ops->task_cgroups(backend, &now) &&
	       now.cgroup_set == sample->cgroup_set &&
	       now.cgroup_id == sample->cgroup_id;
}

/* The thread can move or exit at any time, so it is asked before and after. */
static char *read_from(struct backend *backend, uint32_t tid,
		       const struct ehprof_sample *sample)
{
	AUTO_FREE char *text = NULL;
	char path[32];

	if (!is_member(backend, tid, sample))
		return NULL;
	snprintf(path, sizeof(path), "/proc/%u/cgroup", tid);
	text = read_text(path);
	return is_member(backend, tid, sample) ? TAKE(text) : NULL;
}

/* Opens a mount of the whole version 2 hierarchy, and gives its path. */
static int open_hierarchy(char path[PATH_MAX])
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char strings[2 * PATH_MAX];
	struct mntent mount;
	int fd = -1;

	if (!mounts)
		return -1;
	while (fd < 0 &&
	       getmntent_r(mounts, &mount, strings, sizeof(strings))) {
		if (strcmp(mount.mnt_type, "cgroup2") != 0)
			continue;
		snprintf(path, PATH_MAX, "%s", mount.mnt_dir);
		fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		/* Every group but the root has this file. */
		if (!faccessat(fd, "cgroup.type", F_OK, 0))
			close_at(&fd);
	}
	endmntent(mounts);
	return fd;
}

/* A group's id is also its file handle, so no task of it need be alive. */
static char *read_by_id(uint64_t id)
{
	AUTO_FREE struct file_handle *handle =
		xcalloc(1, sizeof(*handle) + sizeof(id));
	char root[PATH_MAX], link[32], path[PATH_MAX] = "";
	AUTO_CLOSE int hierarchy = open_hierarchy(root);
	AUTO_CLOSE int group = -1;

	if (hierarchy < 0)
		return NULL;
	handle->handle_bytes = sizeof(id);
	handle->handle_type = FILEID_KERNFS;
	memcpy(handle->f_handle, &id, sizeof(id));
	group = open_by_handle_at(hierarchy, handle, O_PATH | O_CLOEXEC);
	snprintf(link, sizeof(link), "/proc/self/fd/%d", group);
	if (readlink(link, path, sizeof(path) - 1) < 0 ||
	    !text_starts_with(path, root) || text_ends_with(path, " (deleted)"))
		return NULL;
	return xasprintf("0::%s\n",
			 path[strlen(root)] ? path + strlen(root) : "/");
}

char *task_cgroups_read(struct backend *backend,
			const struct ehprof_sample *sample)
{
	const uint32_t relatives[] = { sample->tid, sample->pid,
				       sample->parent_pid };
	AUTO_FREE char *own = NULL;

	for (size_t i = 0; sample->cgroup_set && i < ARRAY_SIZE(relatives);
	     i++) {
		char *text = read_from(backend, relatives[i], sample);

		if (text)
			return text;
	}
	/* The reader's own file lists the hierarchies that there are. */
	own = read_text("/proc/self/cgroup");
	if (own ? !*own :
		  access("/proc/self/cgroup", F_OK) &&
			    !access("/proc/self", F_OK))
		return xstrdup("");
	if (own && text_starts_with(own, "0::") && sample->cgroup_id)
		return read_by_id(sample->cgroup_id);
	return NULL;
}

uint32_t task_cgroups_hash(pid_t tid)
{
	AUTO_BUF struct buf text = { 0 };

	if (!procfs_read(tid, "cgroup", &text))
		return 0;
	return (uint32_t)hash_bytes(text.data, text.size, 0) ?: 1;
}

int task_cgroups_from_proc(struct backend *backend,
			   struct ehprof_task_cgroups *task)
{
	task->cgroup_set = task_cgroups_hash((pid_t)task->tid);
	task->cgroup_id = 0;
	errno = ESRCH;
	return task->cgroup_set ? 0 : -1;
}
