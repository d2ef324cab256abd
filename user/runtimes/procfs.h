/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What /proc says of a process that was sampled, which may since have gone. */
#ifndef EHPROF_RUNTIMES_PROCFS_H
#define EHPROF_RUNTIMES_PROCFS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

#include "util/buf.h"
#include "util/user.h"
#include "util/vec.h"

typedef VEC(uint32_t) id_list;

enum {
	ID_REAL,
	ID_EFFECTIVE,
	ID_SAVED,
	ID_FILES,
	NR_IDS
};

struct procfs_status {
	uid_t uids[NR_IDS];
	gid_t gids[NR_IDS];
	pid_t process, parent, inner_pid;
	uint32_t library_kib; /* of code that is mapped beside the program's */
};

/* Reads /proc/PID/@name, which must be small and not empty. */
bool procfs_read(pid_t pid, const char *name, struct buf *out);
bool procfs_status(pid_t pid, struct procfs_status *status);
/* A zombie has gone too, unless it is a main thread that others outlive. */
bool procfs_has_gone(pid_t pid);
bool procfs_is_runnable(pid_t tid);
/* Whether the thread is there, and is neither exiting nor dumping core. */
bool procfs_lives_on(pid_t tid);
/* Each appends to @out. */
void procfs_list_processes(id_list *out);
void procfs_list_threads(pid_t pid, id_list *out);
/* The pid or tid that the kernel gave out last, or 0. */
uint32_t procfs_last_pid(void);
/* On CLOCK_BOOTTIME. */
bool procfs_start_ns(pid_t pid, uint64_t *start_ns);
/* Whether the process has this perf map open for writing. */
bool procfs_writes_to(pid_t pid, const struct stat *file);

/* The memory of @user's process, or -1 if that pid is now another user's. */
int procfs_open_memory(const struct process_user *user);
/* The memory of process @pid, or -1 unless @user may read it. */
int procfs_open_other_memory(const struct process_user *user, pid_t pid);

#endif
