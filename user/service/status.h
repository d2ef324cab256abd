/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the service's threads tell the HTTP server: counters and health. */
#ifndef EHPROF_SERVICE_STATUS_H
#define EHPROF_SERVICE_STATUS_H

#include <pthread.h>

#include "service/export/export_thread.h"

#define MAX_EXPORTERS 8

struct status {
	uint64_t start_seconds; /* Unix time */

	/* Guards all below. The main loop reads what it alone writes without it. */
	pthread_mutex_t lock;
	struct export_thread *exports[MAX_EXPORTERS]; /* NULL if never set */
	uint64_t intervals, reloads, failed_reloads;
	uint64_t snapshots, failed_snapshots; /* of the triggers */
	uint64_t overdue_ns; /* when the main loop is taken to be stuck */
};

#endif
