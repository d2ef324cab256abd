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

struct sender_stats {
	struct spool_stats spool;
	uint64_t pushes, failed_pushes, bytes, restamped;
	uint64_t last_success_seconds; /* Unix time, or 0 */
};

struct sender;

bool destination_is_set(enum destination which,
			const struct settings *settings);

/*
 * Opens the folders that @settings name, and starts no thread. Sets @foreign if
 * writing there takes a privilege.
 */
struct error *sender_open(enum destination which,
			  const struct settings *settings, struct sender **out,
			  bool *foreign);
/* From here on it follows the published settings. */
struct error *sender_start(struct sender *sender);
/* Queues a parcel, if the destination is still set. @source is what it holds. */
void sender_put(struct sender *sender, const struct buf *parcel,
		struct shared_profile *source);
/* Ends any back-off, as new settings may have mended its cause. */
void sender_wake(struct sender *sender);
void sender_stats(struct sender *sender, struct sender_stats *stats);

/* Asks it to send what it can, and to stop at the first failure. */
void sender_flush(struct sender *sender);
/* After a flush. Returns false if it is still busy, and so was not freed. */
bool sender_close(struct sender *sender, uint64_t deadline_ns);

#endif
