/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Hands each interval's profile to the export threads. It is for the main loop. */
#ifndef EHPROF_SERVICE_DESTINATIONS_H
#define EHPROF_SERVICE_DESTINATIONS_H

#include "service/status.h"
#include "service/upload_batch.h"

struct destinations {
	/* Set by the owner. The rest is zero at first. */
	struct status *status; /* which holds the threads */
	const struct config *first; /* for the keys that a reload leaves alone */

	struct upload_batch batches[EHPROF_MAX_CAPTURES];
};

/* Makes an exporter for each destination that @config adds, and starts no thread. */
struct error *destinations_open(struct destinations *self,
				const struct config *config,
				bool *needs_privilege);
/* Starts the new threads, and ends any back-off of the others. */
struct error *destinations_start(struct destinations *self);
/* Takes @profile, which is dated by CLOCK_BOOTTIME. */
void destinations_put(struct destinations *self, const struct config *config,
		      size_t event, struct profile *profile);
/* Moves what is undelivered to the spools. */
void destinations_store(struct destinations *self);
/* Has everything sent, and stores what is left at @deadline_ns. */
void destinations_flush(struct destinations *self, const struct config *config,
			uint64_t deadline_ns);
/* After a flush. Returns false if a thread is still busy at @deadline_ns. */
bool destinations_close(struct destinations *self, uint64_t deadline_ns);

#endif
