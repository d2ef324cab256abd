/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The executable and control groups of a task, which the service labels it by. */
#ifndef EHPROF_SAMPLE_TASK_INFO_H
#define EHPROF_SAMPLE_TASK_INFO_H

#include "dso/dso_table.h"

/* Tags of the processes that were sampled lately. */
struct ehprof_seen_tasks {
	u32 tags[512];
};

/*
 * Adds both to the current task's @sample, whose ids are set. Returns true if
 * the reader may not know these groups, and should look while the task lives.
 * Under RCU, with interrupts off.
 */
bool ehprof_task_info_add(struct ehprof_dso_table *dsos,
			  struct ehprof_seen_tasks *tasks,
			  struct ehprof_sample *sample);
int ehprof_task_cgroups(struct ehprof_task_cgroups *request);

#endif
