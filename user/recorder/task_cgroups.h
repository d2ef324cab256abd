/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the control groups that a sample's number stands for. */
#ifndef EHPROF_RECORDER_TASK_CGROUPS_H
#define EHPROF_RECORDER_TASK_CGROUPS_H

#include "backend/backend.h"

/*
 * What /proc/PID/cgroup held at the time of @sample, to be freed, or NULL if
 * that can no longer be known.
 */
char *task_cgroups_read(struct backend *backend,
			const struct ehprof_sample *sample);

/* For a backend without the module: the number for a thread's groups, or 0. */
uint32_t task_cgroups_hash(pid_t tid);
/* Likewise, as its task_cgroups operation. */
int task_cgroups_from_proc(struct backend *backend,
			   struct ehprof_task_cgroups *task);

#endif
