/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds threads that stay in state D, and never run meanwhile. */
#ifndef EHPROF_SERVICE_TRIGGERS_STUCK_TASKS_H
#define EHPROF_SERVICE_TRIGGERS_STUCK_TASKS_H

#include <sys/types.h>

#include "util/vec.h"

struct stuck_task {
	pid_t pid, tid;
	uint64_t switches, since_ns;
	bool is_reported; /* the caller's */
};

/* All zero at first. */
struct stuck_tasks {
	VEC(struct stuck_task) list;
	uint64_t scanned_ns;
};

/*
 * Drops the threads that have run. If @scan_ns have passed since it last did, it
 * also looks through all threads for new ones.
 */
void stuck_tasks_update(struct stuck_tasks *self, uint64_t now_ns,
			uint64_t scan_ns);

#endif
