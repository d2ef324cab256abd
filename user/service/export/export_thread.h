/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread for one destination, which empties its spool and retries. */
#ifndef EHPROF_SERVICE_EXPORT_EXPORT_THREAD_H
#define EHPROF_SERVICE_EXPORT_EXPORT_THREAD_H

#include "service/config/config.h"
#include "service/shared.h"
#include "service/spool/spool.h"

enum destination {
	DESTINATION_PYROSCOPE,
	DESTINATION_OTLP,
	DESTINATION_FOLDER,
	NR_DESTINATIONS
};

extern const char *const destination_names[NR_DESTINATIONS];

struct export_stats {
	struct spool_stats spool;
	uint64_t pushes, failed_pushes, bytes, restamped;
	uint64_t last_success_seconds; /* Unix time, or 0 */
};

struct export_thread;

bool destination_is_set(enum destination which, const struct config *config);

/*
 * Opens the folders that @config name, and starts no thread. Sets @foreign if
 * writing there takes a privilege.
 */
struct error *export_thread_open(enum destination which,
				 const struct config *config,
				 struct export_thread **out, bool *foreign);
/* From here on it follows the published settings. */
struct error *export_thread_start(struct export_thread *self);
/* Queues an entry, if the destination is still set. @source is what it holds. */
void export_thread_put(struct export_thread *self, const struct buf *entry,
		       struct shared_profile *source);
/* Ends any back-off, as new settings may have fixed its cause. */
void export_thread_wake(struct export_thread *self);
void export_thread_stats(struct export_thread *self,
			 struct export_stats *stats);

/* Asks it to send what it can, and to stop at the first failure. */
void export_thread_flush(struct export_thread *self);
/* After a flush. Returns false if it is still busy, and so was not freed. */
bool export_thread_close(struct export_thread *self, uint64_t deadline_ns);

#endif
