/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bounded queue of one destination, and its counters. Any thread may call. */
#ifndef EHPROF_SERVICE_SPOOL_H
#define EHPROF_SERVICE_SPOOL_H

#include "service/parcel.h"

#define SPOOL_DISK_BYTES (64 << 20)
#define SPOOL_MEMORY_BYTES (2 << 20)

/* How a profile left the queue. */
enum fate {
	FATE_DELIVERED,
	FATE_SPOOL_FULL,
	FATE_REFUSED, /* in whole or in part */
	FATE_TOO_LATE,
	FATE_DAMAGED,
	NR_FATES
};

struct spool_stats {
	uint64_t profiles, bytes, unwritten_bytes; /* at present */
	uint64_t fates[NR_FATES];
	uint64_t kept, write_failures;
};

struct spool;

/* With no @path, it is in memory. @name is for the log, and is borrowed. */
struct error *spool_open(const char *name, const char *path,
			 struct spool **out);
void spool_close(struct spool *spool);

/*
 * Drops the oldest parcels to stay within @cap bytes, or the default if 0. What
 * a full disk refuses waits in memory. Returns the parcel's number.
 */
uint64_t spool_put(struct spool *spool, const struct buf *bytes, uint64_t cap);
/* Tries again to write what waits in memory. */
void spool_sync(struct spool *spool);
/* Reads the first parcel numbered above @after, else the first of all. */
bool spool_next(struct spool *spool, uint64_t after, struct parcel *parcel);
/* Stores which samples of @parcel are settled. */
void spool_update(struct spool *spool, const struct parcel *parcel);
void spool_keep_note(struct spool *spool, const struct parcel *parcel);
void spool_remove(struct spool *spool, const struct parcel *parcel,
		  enum fate fate);
void spool_stats(struct spool *spool, struct spool_stats *stats);

#endif
