// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a process's identity from /proc, and opens its memory if that is safe. */
#include "runtimes/procfs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"

#define MAX_PROC_BYTES (256 << 10)
/* A runtime opens its map early, and so among its first descriptors. */
#define MAX_DESCRIPTORS 256

#define STAT_FLAGS 7
#define STAT_START_TIME 20
/* The kernel's PF_EXITING and PF_SIGNALED. */
#define TASK_EXITING 0x4
#define TASK_SIGNALED 0x400

bool procfs_read(pid_t pid, const char *name, struct buf *out)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/%s", pid, name);
	struct error *err = file_read(path, MAX_PROC_BYTES, out);

	error_free(err);
	return !err && out->size;
}

static bool take_ids(char *text, const char *key, uid_t ids[NR_IDS])
{
	char *at = strstr(text, key);

	if (!at)
		return false;
	at += strlen(key);
	for (size_t i = 0; i < NR_IDS; i++)
		ids[i] = (uid_t)strtoul(at, &at, 10);
	return true;
}

static pid_t take_pid(const char *text, const char *key)
{
	const char *at = strstr(text, key);

	return at ? (pid_t)strtol(at + strlen(key), NULL, 10) : 0;
}

bool procfs_status(pid_t pid, struct procfs_status *status)
{
	AUTO_BUF struct buf text = { 0 };
	char *at;

	if (!procfs_read(pid, "status", &text) ||
	    !take_ids(text.data, "\nUid:", status->uids) ||
	    !take_ids(text.data, "\nGid:", status->gids))
		return false;
	status->process = take_pid(text.data, "\nTgid:");
	status->parent = take_pid(text.data, "\nPPid:");
	status->library_kib = (uint32_t)take_pid(text.data, "\nVmLib:");
	status->inner_pid = pid;
	at = strstr(text.data, "\nNSpid:");
	if (at)
		for (at += strlen("\nNSpid:"); *at == '\t';)
			status->inner_pid = (pid_t)strtol(at + 1, &at, 10);
	return true;
}

bool procfs_has_gone(pid_t pid)
{
	AUTO_BUF struct buf text = { 0 };

	if (kill(pid, 0) && errno == ESRCH)
		return true;
	return procfs_read(pid, "status", &text) &&
	       strstr(text.data, "\nState:\tZ") &&
	       strstr(text.data, "\nThreads:\t1\n");
}

bool procfs_is_runnable(pid_t tid)
{
	AUTO_BUF struct buf text = { 0 };

	return procfs_read(tid, "status", &text) &&
	       strstr(text.data, "\nState:\tR");
}

static void list_numbers(const char *path, id_list *out)
{
	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		uint32_t number = (uint32_t)strtoul(entry->d_name, NULL, 10);

		if (number)
			vec_push(out, number);
	}
	closedir(folder);
}

void procfs_list_processes(id_list *out)
{
	list_numbers("/proc", out);
}

void procfs_list_threads(pid_t pid, id_list *out)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/task", pid);

	list_numbers(path, out);
}

uint32_t procfs_last_pid(void)
{
	AUTO_CLOSE int fd = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
	char text[128] = "";
	const char *last;

	if (fd < 0 || read(fd, text, sizeof(text) - 1) <= 0)
		return 0;
	last = strrchr(text, ' ');
	return last ? (uint32_t)strtoul(last, NULL, 10) : 0;
}

/* @field counts from the name, which may hold anything. */
static bool read_stat_field(pid_t pid, int field, uint64_t *value)
{
	AUTO_BUF struct buf text = { 0 };
	const char *at;

	if (!procfs_read(pid, "stat", &text))
		return false;
	at = strrchr(text.data, ')');
	for (int i = 0; at && i < field; i++)
		at = strchr(at + 1, ' ');
	if (at)
		*value = strtoull(at, NULL, 10);
	return at;
}

bool procfs_start_ns(pid_t pid, uint64_t *start_ns)
{
	if (!read_stat_field(pid, STAT_START_TIME, start_ns))
		return false;
	*start_ns *= NS_PER_SECOND / (uint64_t)sysconf(_SC_CLK_TCK);
	return true;
}

bool procfs_lives_on(pid_t tid)
{
	uint64_t flags;

	return read_stat_field(tid, STAT_FLAGS, &flags) &&
	       !(flags & (TASK_EXITING | TASK_SIGNALED));
}

/* Only files of the right name are looked at, since others could stall. */
static bool leads_to(int folder, const char *link, const struct stat *file)
{
	char target[64] = "";
	struct stat status;

	return readlinkat(folder, link, target, sizeof(target) - 1) > 0 &&
	       strstr(target, "/tmp/perf-") &&
	       !fstatat(folder, link, &status, AT_SYMLINK_NOFOLLOW) &&
	       status.st_mode & S_IWUSR && !fstatat(folder, link, &status, 0) &&
	       file_is_same(&status, file);
}

bool procfs_writes_to(pid_t pid, const struct stat *file)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/fd", pid);
	DIR *folder = opendir(path);
	const struct dirent *entry;
	bool found = false;

	if (!folder)
		return false;
	for (int i = 0;
	     !found && i < MAX_DESCRIPTORS && (entry = readdir(folder)); i++)
		found = leads_to(dirfd(folder), entry->d_name, file);
	closedir(folder);
	return found;
}

/*
 * The descriptor stays with the address space that it was opened on. The checks
 * come after the open, and then that address space must still be there: had the
 * process exited or called exec in between, they would be of another.
 */
static int open_checked(const struct process_user *user, pid_t pid, bool is_own)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/mem", pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct procfs_status now;
	struct stat status;
	char byte;

	if (fd < 0 || !user->uid)
		return take_fd(&fd);
	if (!procfs_status(pid, &now))
		return -1;
	for (size_t i = is_own ? ID_FILES : ID_REAL; i < NR_IDS; i++)
		if (now.uids[i] != user->uid || now.gids[i] != user->gid)
			return -1;
	/* The file is root's if the process keeps its own user out. */
	if (!is_own && (stat(path, &status) || status.st_uid != user->uid))
		return -1;
	/* Address 0 gives an error while the address space lasts, and then 0. */
	return pread(fd, &byte, 1, 0) ? take_fd(&fd) : -1;
}

int procfs_open_memory(const struct process_user *user)
{
	return open_checked(user, user->pid, true);
}

int procfs_open_other_memory(const struct process_user *user, pid_t pid)
{
	return open_checked(user, pid, false);
}
