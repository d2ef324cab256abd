/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One callback for CPUs that come online. Only one file may include this. */
#ifndef EHPROF_COMPAT_HOTPLUG_H
#define EHPROF_COMPAT_HOTPLUG_H

#include "compat/compat.h"

#include <linux/cpu.h>

#if HAVE_CPUHP
static int ehprof_hotplug_state;

static inline int ehprof_hotplug_watch(int (*online)(unsigned int))
{
	ehprof_hotplug_state = cpuhp_setup_state_nocalls(
		CPUHP_AP_ONLINE_DYN, "ehprof:online", online, NULL);
	return min(ehprof_hotplug_state, 0);
}

static inline void ehprof_hotplug_unwatch(void)
{
	cpuhp_remove_state_nocalls(ehprof_hotplug_state);
}
#else
static int (*ehprof_hotplug_online)(unsigned int);

static int ehprof_hotplug_notify(struct notifier_block *block,
				 unsigned long action, void *number)
{
	action &= ~CPU_TASKS_FROZEN;
	/* perf has dropped the CPU's events before going down can fail. */
	if (action == CPU_ONLINE || action == CPU_DOWN_FAILED)
		ehprof_hotplug_online((unsigned long)number);
	return NOTIFY_OK;
}

static struct notifier_block ehprof_hotplug_block = {
	.notifier_call = ehprof_hotplug_notify,
};

static inline int ehprof_hotplug_watch(int (*online)(unsigned int))
{
	ehprof_hotplug_online = online;
	return register_cpu_notifier(&ehprof_hotplug_block);
}

static inline void ehprof_hotplug_unwatch(void)
{
	unregister_cpu_notifier(&ehprof_hotplug_block);
}
#endif

#endif
