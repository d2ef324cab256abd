/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the processes that have the heap library, and looks at each again and
 * again. That is done on threads of its own, since a process can make a read of its
 * memory hang.
 */
#ifndef EHPROF_RECORDER_HEAP_HEAP_WATCH_H
#define EHPROF_RECORDER_HEAP_HEAP_WATCH_H

#include "recorder/heap/heap_launch.h"
#include "recorder/heap/heap_search.h"
#include "recorder/recorder_stats.h"
#include "util/work_pool.h"

/* What the looks may have found, which the user should know. */
enum {
	HEAP_SAW_OWN_ALLOCATOR = 1,
	HEAP_SAW_TOO_MANY = 2,
	HEAP_SAW_STUCK = 4,
	HEAP_SAW_NOT_REDIRECTED = 8,
};

struct watch_job {
	struct work work;
	uint64_t due_ns;
	uint64_t round; /* that had been asked for when its last whole run began */
};

struct heap_watch {
	/* Set by the owner. The rest is zero at first. */
	const struct heap_launch *launch; /* or NULL */
	struct heap_look settings;
	uint64_t gap_ns; /* between two looks at a quiet process */
	int wake_fd; /* an eventfd, for when there are changes */

	pthread_mutex_t lock; /* guards all below */
	struct heap_targets targets;
	struct work_pool pool;
	struct watch_job searching;
	struct heap_search search; /* for that job alone */
	VEC(struct watched *) processes;
	uint32_t last_exec_id;
	bool is_running, has_searched;
	uint64_t round;

	struct buf changes;
	struct ehprof_stats stats;
	struct heap_counters counters;
	unsigned int saw;
};

void heap_watch_init(struct heap_watch *watch);
/* Returns false, and frees nothing, if a thread is stuck. */
bool heap_watch_close(struct heap_watch *watch);

/* The rest need the lock. */
void heap_watch_start(struct heap_watch *watch);
void heap_watch_stop(struct heap_watch *watch);
/* Takes new connections, and keeps one stuck thread from holding up the rest. */
void heap_watch_tend(struct heap_watch *watch);
/* Has every process looked at now. */
uint64_t heap_watch_ask_round(struct heap_watch *watch);
bool heap_watch_has_done(const struct heap_watch *watch, uint64_t round);

#endif
