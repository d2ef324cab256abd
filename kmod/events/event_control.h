/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Starts and stops a capture's event on each CPU that it wants. */
#ifndef EHPROF_EVENTS_EVENT_CONTROL_H
#define EHPROF_EVENTS_EVENT_CONTROL_H

#include "events/event_ops.h"

/*
 * stopped -> running  START enables each CPU, then joins the list of @running.
 * running -> running  A CPU came online, so the event is enabled there anew.
 * running -> stopped  STOP or close leaves the list, then disables each CPU.
 */
struct ehprof_event_control {
	const struct ehprof_config *config;
	struct ehprof_cpu_array *cpus;
	const struct ehprof_event_ops *ops;
	void *data; /* of @ops */

	/* Under the event lock. */
	struct list_head running;
	unsigned int cpus_failed;
};

int ehprof_event_control_load(void);
void ehprof_event_control_unload(void);
bool ehprof_event_available(enum ehprof_event event);

/* Gives each wanted CPU its state, before the capture can be started. */
int ehprof_event_control_create(struct ehprof_event_control *control);
int ehprof_event_control_start(struct ehprof_event_control *control);
/* On return, no sample is under way. */
void ehprof_event_control_stop(struct ehprof_event_control *control);
/* It is stopped. This does nothing unless it was created. */
void ehprof_event_control_destroy(struct ehprof_event_control *control);

struct ehprof_crash_watch {
	struct list_head link; /* under RCU */
	struct ehprof_cpu_array *cpus; /* NULL unless it watches */
	/* CPUs race for these, which at worst lets one more crash through. */
	unsigned long root_due[128], user_due[32][4]; /* in jiffies */
	atomic_t skipped;
};

/* crash.c: watching goes on whether or not the capture samples. */
int ehprof_crash_watch(struct ehprof_crash_watch *watch,
		       struct ehprof_cpu_array *cpus);
/* On return, no crash is being written. */
void ehprof_crash_unwatch(struct ehprof_crash_watch *watch);
void ehprof_crash_unload(void);

#endif
