/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hooks the kernel's tracepoints, whose arguments have varied. */
#ifndef EHPROF_COMPAT_TRACEPOINTS_H
#define EHPROF_COMPAT_TRACEPOINTS_H

#include "compat/compat.h"

#include <linux/tracepoint.h>

/* The arguments of sched_switch, and whether they say that @prev has blocked. */
#define EHPROF_SWITCH_TASKS struct task_struct *prev, struct task_struct *next
#if HAVE_SWITCH_STATE
#define EHPROF_SWITCH_ARGS bool preempt, EHPROF_SWITCH_TASKS, unsigned int state
#define EHPROF_SWITCH_BLOCKED (!preempt && state)
#elif HAVE_SWITCH_PREEMPT
#define EHPROF_SWITCH_ARGS bool preempt, EHPROF_SWITCH_TASKS
#define EHPROF_SWITCH_BLOCKED (!preempt && !task_is_running(prev))
#else
#define EHPROF_SWITCH_ARGS EHPROF_SWITCH_TASKS
#define EHPROF_SWITCH_BLOCKED \
	(!(preempt_count() & PREEMPT_ACTIVE) && !task_is_running(prev))
#endif

struct ehprof_hook {
	const char *name;
	void *probe, *data;
	void *point; /* what the kernel knows it by; NULL unless it is hooked */
};

static inline void ehprof_hook_match(struct tracepoint *point, void *hook)
{
	if (!strcmp(point->name, ((struct ehprof_hook *)hook)->name))
		((struct ehprof_hook *)hook)->point = point;
}

static inline int ehprof_hook(struct ehprof_hook *hook)
{
	int err = -EOPNOTSUPP;

#if HAVE_TRACEPOINT_LIST
	for_each_kernel_tracepoint(ehprof_hook_match, hook);
#else
	hook->point = (void *)hook->name;
#endif
	if (hook->point)
		err = tracepoint_probe_register(hook->point, hook->probe,
						hook->data);
	if (err)
		hook->point = NULL;
	return err;
}

static inline void ehprof_unhook(struct ehprof_hook *hook)
{
	if (!hook->point)
		return;
	tracepoint_probe_unregister(hook->point, hook->probe, hook->data);
	/* Another CPU may still be inside the probe. */
	tracepoint_synchronize_unregister();
	hook->point = NULL;
}

#endif
