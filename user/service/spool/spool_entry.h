/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One profile as a spool holds it. docs/destinations.md gives the layout, and
 * any change to it takes a new version.
 */
#ifndef EHPROF_SERVICE_SPOOL_SPOOL_ENTRY_H
#define EHPROF_SERVICE_SPOOL_SPOOL_ENTRY_H

#include "profile/profile.h"
#include "util/buf.h"
#include "util/error.h"

#define SPOOL_ENTRY_VERSION 1
#define SPOOL_ENTRY_SUFFIX ".v1"
#define SPOOL_ENTRY_HEADER_BYTES 96
#define SPOOL_ENTRY_MAX_BYTES (64 << 20)

/* How a profile left the queue. */
enum spool_outcome {
	OUTCOME_DELIVERED,
	OUTCOME_SPOOL_FULL,
	OUTCOME_REFUSED, /* in whole or in part */
	OUTCOME_TOO_LATE,
	OUTCOME_DAMAGED,
	NR_OUTCOMES
};

/* What is known from the tries at an entry. It lasts until a restart. */
struct retry_state {
	unsigned int failures; /* in a row */
	enum spool_outcome outcome; /* so far */
	uint64_t refused; /* a bit for each service refused at the last try */
	uint64_t newest; /* any entry above this was accepted after that try */
	bool fits_budget; /* it has been thinned, if it had to be */
};

struct spool_entry {
	struct buf bytes; /* what the pointers below point into */
	uint64_t number; /* in its spool */
	struct retry_state retry;
	int64_t time_ns;
	uint64_t uptime_ns; /* CLOCK_BOOTTIME at @time_ns */
	bool this_boot;
	char event[21];
	uint32_t nr_samples;
	uint8_t *acked; /* a bit for each sample that needs no more sending */
	size_t acked_size;
	const char *pprof;
	size_t pprof_size;
	struct profile *profile; /* in place of the pprof, until it is finished */
};

#define AUTO_SPOOL_ENTRY CLEANUP(spool_entry_free)

/*
 * Writes all of an entry but its pprof, which is needed only if it must wait.
 * @uptime_ns is CLOCK_BOOTTIME at the profile's start.
 */
void spool_entry_begin(const struct profile *profile, const char *event,
		       uint64_t uptime_ns, struct buf *out);
/* Likewise for @profile in place of that of @entry, whose times it keeps. */
void spool_entry_begin_again(const struct spool_entry *entry,
			     const struct profile *profile, struct buf *out);
/* Adds the pprof to @bytes, and keeps what they say is acknowledged. */
struct error *spool_entry_finish(const struct profile *profile,
				 struct buf *bytes);
/* Checks the entry's bytes, and sets the rest from them. */
struct error *spool_entry_parse(struct spool_entry *entry);
struct error *spool_entry_profile(const struct spool_entry *entry,
				  struct profile **out);
struct error *spool_entry_pprof(const struct spool_entry *entry,
				struct buf *out);
void spool_entry_free(struct spool_entry *entry);

static inline bool spool_entry_is_acked(const struct spool_entry *entry,
					uint32_t sample)
{
	return entry->acked[sample / 8] >> sample % 8 & 1;
}

static inline void spool_entry_ack(struct spool_entry *entry, uint32_t sample)
{
	entry->acked[sample / 8] |= (uint8_t)(1U << sample % 8);
}

#endif
