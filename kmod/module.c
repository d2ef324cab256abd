// SPDX-License-Identifier: GPL-2.0-or-later
/* Loads and unloads the module. */
#include <linux/module.h>

#include "arch/arch.h"
#include "device.h"
#include "events/event_control.h"

static int __init ehprof_init(void)
{
	int err;

	BUILD_BUG_ON(sizeof(struct ehprof_regs) !=
		     EHPROF_STACK_COPY_REGS_BYTES);
	ehprof_arch_load();
	err = ehprof_deferred_work_load();
	if (err)
		return err;
	err = ehprof_event_control_load();
	if (err)
		goto unload_work;
	err = ehprof_device_register();
	if (err)
		goto unload_events;
	return 0;

unload_events:
	ehprof_event_control_unload();
unload_work:
	ehprof_deferred_work_unload();
	return err;
}

static void __exit ehprof_exit(void)
{
	/* An open file pins the module, so no capture is left. */
	ehprof_device_unregister();
	/* The hotplug callback and its work item may still be running. */
	ehprof_event_control_unload();
	/* Only a deferred mmput() may still be running. */
	ehprof_deferred_work_unload();
}

module_init(ehprof_init);
module_exit(ehprof_exit);

MODULE_DESCRIPTION("Sampling profiler that unwinds stacks with .eh_frame");
MODULE_LICENSE("GPL");
MODULE_VERSION(EHPROF_VERSION);
