/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The scheduler's sched_switch tracepoint, whose arguments have varied. */
#ifndef EHPROF_COMPAT_SWITCH_H
#define EHPROF_COMPAT_SWITCH_H

#include "compat/compat.h"

#include <linux/tracepoint.h>

/* Defines @name, which calls @handler(data, prev, blocked, next). */
#if HAVE_SWITCH_STATE
#define EHPROF_DEFINE_SWITCH_PROBE(name, handler)                            \
	static void name(void *data, bool preempt, struct task_struct *prev, \
			 struct task_struct *next, unsigned int state)       \
	{                                                                    \
		handler(data, prev, !preempt && state, next);                \
	}
#elif HAVE_SWITCH_PREEMPT
#define EHPROF_DEFINE_SWITCH_PROBE(name, handler)                              \
	static void name(void *data, bool preempt, struct task_struct *prev,   \
			 struct task_struct *next)                             \
	{                                                                      \
		handler(data, prev, !preempt && !task_is_running(prev), next); \
	}
#else
#define EHPROF_DEFINE_SWITCH_PROBE(name, handler)                              \
	static void name(void *data, struct task_struct *prev,                 \
			 struct task_struct *next)                             \
	{                                                                      \
		bool preempt = preempt_count() & PREEMPT_ACTIVE;               \
                                                                               \
		handler(data, prev, !preempt && !task_is_running(prev), next); \
	}
#endif

#if HAVE_TRACEPOINT_LIST
static void ehprof_match_switch(struct tracepoint *point, void *found)
{
	if (!strcmp(point->name, "sched_switch"))
		*(struct tracepoint **)found = point;
}

static inline struct tracepoint *ehprof_find_switch(void)
{
	struct tracepoint *found = NULL;

	for_each_kernel_tracepoint(ehprof_match_switch, &found);
	return found;
}

static inline int ehprof_hook_switch(void *probe, void *data)
{
	struct tracepoint *point = ehprof_find_switch();

	return point ? tracepoint_probe_register(point, probe, data) :
		       -EOPNOTSUPP;
}

static inline void ehprof_unhook_switch(void *probe, void *data)
{
	tracepoint_probe_unregister(ehprof_find_switch(), probe, data);
}
#else
#define ehprof_hook_switch(probe, data) \
	tracepoint_probe_register("sched_switch", probe, data)
#define ehprof_unhook_switch(probe, data) \
	tracepoint_probe_unregister("sched_switch", probe, data)
#endif

#endif
