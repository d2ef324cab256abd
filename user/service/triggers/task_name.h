/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The process that a trigger is about. */
#ifndef EHPROF_SERVICE_TRIGGERS_TASK_NAME_H
#define EHPROF_SERVICE_TRIGGERS_TASK_NAME_H

#include <sys/types.h>

struct task_name {
	pid_t pid;
	char comm[16]; /* untrusted */
};

#endif
