/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A capture: one open of the device, and the parts that belong to it. Only
 * capture.c and device.c see it. Each part has pointers to the parts below it.
 */
#ifndef EHPROF_CAPTURE_H
#define EHPROF_CAPTURE_H

#include "events/event_control.h"

/*
 * new -> configured  CONFIGURE succeeded. One that fails leaves it new.
 * any -> freed       The file was closed.
 */
struct ehprof_capture {
	struct mutex lock; /* orders CONFIGURE, START and STOP */
	const struct cred *opener_cred; /* the open file's */
	bool configured; /* set once, with release ordering */
	struct ehprof_config config; /* fixed once configured */

	struct ehprof_event_control events;
	struct ehprof_crash_watch crashes;
	struct ehprof_cpu_array cpus;
	struct ehprof_seen_tasks seen_tasks;
	struct ehprof_deferred_maps maps;
	struct ehprof_dso_table dsos;
	struct ehprof_task_filter filter;
	struct ehprof_deferred_work work;
	struct ehprof_mem_account mem;
};

struct ehprof_capture *ehprof_capture_new(const struct cred *opener_cred);
void ehprof_capture_free(struct ehprof_capture *capture);
int ehprof_capture_configure(struct ehprof_capture *capture,
			     const struct ehprof_config *config);
/* @stats is zero at first. */
void ehprof_capture_stats(struct ehprof_capture *capture,
			  struct ehprof_stats *stats);

/* kernel_symbols.c, which needs no capture. */
void ehprof_kernel_name(struct ehprof_kernel_name *request);
void ehprof_kernel_anchor(struct ehprof_kernel_anchor *anchor);

#endif
