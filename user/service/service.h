/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The running service, as its main loop and its listener share it. */
#ifndef EHPROF_SERVICE_SERVICE_H
#define EHPROF_SERVICE_SERVICE_H

#include <pthread.h>

#include "service/server/index_page.h"
#include "service/labels/process_labels.h"
#include "service/export/export_thread.h"

struct service {
	/* These do not change once it runs. */
	struct config *first; /* which hold all that a reload leaves alone */
	struct recorder *recorders[EHPROF_MAX_CAPTURES]; /* one for each event */
	size_t nr_recorders;
	uint64_t start_seconds; /* Unix time */

	pthread_mutex_t sampling_lock; /* guards @holds, and starts and stops */
	unsigned int holds;

	/* Guards all below, which only the main loop writes. */
	pthread_mutex_t lock;
	struct export_thread *senders[NR_DESTINATIONS]; /* NULL if never set */
	struct census census;
	uint64_t intervals, reloads, failed_reloads;
	uint64_t overdue_ns; /* when the main loop is taken to be stuck */
};

/* Runs until SIGTERM or SIGINT. */
struct error *service_run(const struct config_source *source,
			  struct config *config);

/* Sampling goes on while anybody holds it. */
struct error *service_hold(struct service *service);
void service_release(struct service *service);

#endif
