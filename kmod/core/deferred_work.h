/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Lets an interrupt ask for work in process context. The worker is prompt, and
 * never waits for a profiled task or a grace period. The sweeper may wait.
 */
#ifndef EHPROF_CORE_DEFERRED_WORK_H
#define EHPROF_CORE_DEFERRED_WORK_H

#include "compat/compat.h"

enum ehprof_job {
	EHPROF_JOB_WAKE,
	EHPROF_JOB_FILES,
	EHPROF_JOB_MAPS,
};

struct ehprof_deferred_work {
	unsigned long jobs; /* a bit each, which the worker clears first */
	struct work_struct worker;
	struct delayed_work sweeper;
	wait_queue_head_t readers;
};

int ehprof_deferred_work_load(void);
void ehprof_deferred_work_unload(void);
/* From any context but an NMI or the scheduler. */
void ehprof_deferred_work_ask(struct ehprof_deferred_work *work,
			      enum ehprof_job job);
/* Runs the sweeper within @delay jiffies. */
void ehprof_deferred_work_sweep(struct ehprof_deferred_work *work,
				unsigned long delay);
/* mmput() that leaves a teardown, which can wait for a user, to another thread. */
void ehprof_deferred_work_mmput(struct mm_struct *mm);

#endif
