/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Calls ehprof_cpu_came_online(). Only the file that defines that may include this. */
#ifndef EHPROF_COMPAT_HOTPLUG_H
#define EHPROF_COMPAT_HOTPLUG_H

#include "compat/compat.h"

#include <linux/cpu.h>

static int ehprof_cpu_came_online(unsigned int number);

#if HAVE_CPUHP
static int ehprof_hotplug_state;

static inline int ehprof_hotplug_watch(void)
{
	ehprof_hotplug_state =
		cpuhp_setup_state_nocalls(CPUHP_AP_ONLINE_DYN, "ehprof:online",
					  ehprof_cpu_came_online, NULL);
	return min(ehprof_hotplug_state, 0);
}

#define ehprof_hotplug_unwatch() \
	cpuhp_remove_state_nocalls(ehprof_hotplug_state)
#else
static int ehprof_hotplug_notify(struct notifier_block *block,
				 unsigned long action, void *number)
{
	action &= ~CPU_TASKS_FROZEN;
	/* perf has dropped the CPU's events before going down can fail. */
	if (action == CPU_ONLINE || action == CPU_DOWN_FAILED)
		ehprof_cpu_came_online((unsigned long)number);
	return NOTIFY_OK;
}

static struct notifier_block ehprof_hotplug_block = { ehprof_hotplug_notify };

#define ehprof_hotplug_watch() register_cpu_notifier(&ehprof_hotplug_block)
#define ehprof_hotplug_unwatch() unregister_cpu_notifier(&ehprof_hotplug_block)
#endif

#endif
