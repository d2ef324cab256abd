/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The user on whose behalf a file is opened. */
#ifndef EHPROF_UTIL_USER_H
#define EHPROF_UTIL_USER_H

#include <sys/types.h>

/*
 * A sampled process, and the ids by which it opened files at the sample. The
 * process may have exited since, and another may have its pid.
 */
struct process_user {
	pid_t pid;
	uid_t uid;
	gid_t gid;
};

/* Stands for a user who owns nothing and is in no group. */
#define PROCESS_USER_ANYONE \
	((const struct process_user){ .uid = 65534, .gid = 65534 })

#endif
