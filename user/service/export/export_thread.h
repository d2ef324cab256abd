/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread for one destination, which empties its spool and retries. */
#ifndef EHPROF_SERVICE_EXPORT_EXPORT_THREAD_H
#define EHPROF_SERVICE_EXPORT_EXPORT_THREAD_H

#include "service/export/exporter.h"

struct export_stats {
	const char *destination;
	struct spool_stats spool;
	uint64_t pushes, failed_pushes, bytes, restamped, thinned;
	uint64_t last_success_seconds; /* Unix time, or 0 */
};

struct export_thread;

/* Takes @exporter and @spool, and starts no thread. */
struct export_thread *export_thread_new(struct exporter *exporter,
					struct spool *spool);
/* From here on it follows the published settings. */
struct error *export_thread_start(struct export_thread *self);
/* Queues an entry, if the destination is still set. It holds @source. */
void export_thread_put(struct export_thread *self, const struct buf *entry,
		       struct profile *source);
/* Ends any back-off, as new settings may have fixed its cause. */
void export_thread_wake(struct export_thread *self);
void export_thread_stats(struct export_thread *self,
			 struct export_stats *stats);

/* Asks it to send what it can, and to stop at the first failure. */
void export_thread_flush(struct export_thread *self);
/* Stores what is undelivered. After a flush, it can first wait until @deadline_ns. */
void export_thread_sync(struct export_thread *self, uint64_t deadline_ns);
/* After a flush. Returns false if it is still busy, and so was not freed. */
bool export_thread_close(struct export_thread *self, uint64_t deadline_ns);

#endif
