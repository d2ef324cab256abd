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

#endif
