/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The executable and control groups of a task, which the service labels it by. */
#ifndef EHPROF_SAMPLE_TASK_INFO_H
#define EHPROF_SAMPLE_TASK_INFO_H

#include <linux/cred.h>

#include "capture.h"

/*
 * The ids by which the current task opens files, under RCU. current_fsuid() will
 * not do: inside a call to overlayfs, for one, it gives those of the mounter.
 */
static inline void ehprof_current_user(u32 *uid, u32 *gid)
{
	const struct cred *cred = __task_cred(current);

	*uid = __kuid_val(cred->fsuid);
	*gid = __kgid_val(cred->fsgid);
}

/*
 * Adds both to the current task's @sample, whose ids are set. Returns true if
 * the reader may not know these groups, and should look while the task lives.
 * Under RCU, with interrupts off.
 */
bool ehprof_task_info_add(struct ehprof_capture *capture,
			  struct ehprof_sample *sample);
int ehprof_task_cgroups(struct ehprof_task_cgroups *request);

#endif
