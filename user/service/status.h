/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the main loop tells the HTTP server: counters, health and top processes. */
#ifndef EHPROF_SERVICE_STATUS_H
#define EHPROF_SERVICE_STATUS_H

#include <pthread.h>

#include "service/export/export_thread.h"

#define MAX_EXPORTERS 8
#define MAX_TOP_PROCESSES 50

/* The busiest processes of the last interval, by the first event. */
struct top_processes {
	struct top_process {
		long pid;
		char comm[64], service[128];
		int64_t value;
	} rows[MAX_TOP_PROCESSES];
	size_t count;
	int64_t total, duration_ns; /* the duration is 0 before the first */
	const char *event;
};

struct status {
	uint64_t start_seconds; /* Unix time */

	/* Guards all below. The main loop, as the one writer, reads without it. */
	pthread_mutex_t lock;
	struct export_thread *exports[MAX_EXPORTERS]; /* NULL if never set */
	struct top_processes top;
	uint64_t intervals, reloads, failed_reloads;
	uint64_t overdue_ns; /* when the main loop is taken to be stuck */
};

/* Counts by LABEL_TOP_PROCESS, and returns a copy of @profile without it. */
struct profile *status_count_top(struct status *status,
				 const struct profile *profile);

#endif
