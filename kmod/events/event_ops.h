/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What each kind of event supplies. */
#ifndef EHPROF_EVENTS_EVENT_OPS_H
#define EHPROF_EVENTS_EVENT_OPS_H

#include "sample/sample.h"

/*
 * To add an event:
 *
 * 1. Give it a number in enum ehprof_event.
 * 2. Fill in this table in a new file, which calls ehprof_sample() for each
 *    event.
 * 3. Declare the table below, and list it in event_control.c with what it needs.
 * 4. Add the event to the reader's list of event types.
 *
 * The calls may sleep. Each pair is optional, and they nest in this order.
 */
struct ehprof_event_ops {
	bool (*available)(void); /* optional */
	/* Events ignore the rate that was asked for, so the throttle keeps to it. */
	bool rate_limited;
	size_t cpu_size; /* of its own structure, which starts with the CPU's state */
	size_t data_size; /* of the capture's @data, which starts zeroed */

	/* Under the event lock, from any CPU. They are repeated after hotplug. */
	int (*enable_cpu)(struct ehprof_cpu_state *cpu,
			  const struct ehprof_config *config);
	void (*disable_cpu)(struct ehprof_cpu_state *cpu);
	/* Under the event lock. @stop is also called if @start did not succeed. */
	int (*start)(void *data, struct ehprof_cpu_array *cpus,
		     const struct ehprof_config *config);
	void (*stop)(void *data, struct ehprof_cpu_array *cpus);
	/* For off-CPU time, under no lock. */
	int (*take_wait)(void *data, struct ehprof_wait *request);
};

extern const struct ehprof_event_ops ehprof_hrtimer_ops, ehprof_scheduler_ops,
	ehprof_page_fault_ops, ehprof_pmu_ops;

#endif
