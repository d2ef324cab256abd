/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bounded queue of one destination, and its counters. Any thread may call. */
#ifndef EHPROF_SERVICE_SPOOL_SPOOL_H
#define EHPROF_SERVICE_SPOOL_SPOOL_H

#include "service/spool/spool_entry.h"

#define SPOOL_DISK_BYTES (64 << 20)
#define SPOOL_MEMORY_BYTES (2 << 20)

struct spool_stats {
	uint64_t profiles, bytes, unwritten_bytes; /* at present */
	uint64_t outcomes[NR_OUTCOMES];
	uint64_t kept, write_failures;
};

enum spool_choice {
	SPOOL_OLDEST_UNTRIED,
	SPOOL_OLDEST, /* of those with the fewest failures */
	SPOOL_NEWEST_UNTRIED, /* or else as SPOOL_OLDEST */
};

struct spool;

/* With no @path, it is in memory. @name is for the log, and is borrowed. */
struct error *spool_open(const char *name, const char *path,
			 struct spool **out);
void spool_close(struct spool *spool);

/*
 * Queues @bytes from spool_entry_begin(), and a reference to their @profile. They
 * are stored by a sync or a failed try, or at once if the last try failed. The oldest
 * entries are then dropped to stay within @limit bytes, or the default if 0.
 */
void spool_put(struct spool *spool, const struct buf *bytes,
	       struct profile *profile, uint64_t limit);
/* Stores every entry. What a full disk refuses waits in memory. */
void spool_sync(struct spool *spool);
/* Reads the entry to try next. @newest_taken is a number, or 0. */
bool spool_next(struct spool *spool, enum spool_choice choice,
		uint64_t newest_taken, struct spool_entry *entry);
/* Stores which samples of @entry are acknowledged. */
void spool_update(struct spool *spool, const struct spool_entry *entry);
/* Puts @profile, of which nothing is acknowledged, in place of that of @entry. */
struct error *spool_replace(struct spool *spool, struct spool_entry *entry,
			    struct profile *profile);
/* Removes @entry if it is @done, and else keeps its retry state and syncs. */
void spool_release(struct spool *spool, const struct spool_entry *entry,
		   bool done);
bool spool_can_keep(const struct spool *spool);
/* Writes a pprof file to the folder "late", where it counts against the limit. */
struct error *spool_keep(struct spool *spool, const struct profile *profile,
			 const char *event);
void spool_stats(struct spool *spool, struct spool_stats *stats);

#endif
