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

#define PARCEL_VERSION 1
#define PARCEL_SUFFIX ".v1"
#define PARCEL_HEADER_BYTES 96
#define PARCEL_MAX_BYTES (64 << 20)

/* How a profile left the queue. */
enum fate {
	FATE_DELIVERED,
	FATE_SPOOL_FULL,
	FATE_REFUSED, /* in whole or in part */
	FATE_TOO_LATE,
	FATE_DAMAGED,
	NR_FATES
};

/* What is known from the tries at a parcel. It lasts until a restart. */
struct retry_state {
	unsigned int failures; /* in a row */
	enum fate fate; /* so far */
	uint64_t refused; /* a bit for each service refused at the last try */
	uint64_t newest; /* a parcel above this number was taken after that */
};

struct parcel {
	struct buf bytes; /* what the pointers below point into */
	uint64_t number; /* in its spool */
	struct retry_state retry;
	int64_t time_ns;
	uint64_t uptime_ns; /* at the same moment */
	bool this_boot;
	char event[21];
	uint32_t nr_samples;
	uint8_t *settled; /* a bit for each sample that needs no more sending */
	size_t settled_size;
	const char *pprof;
	size_t pprof_size;
};

#define AUTO_PARCEL CLEANUP(parcel_free)

/* @uptime_ns is CLOCK_BOOTTIME at the profile's start. */
struct error *parcel_write(const struct profile *profile, const char *event,
			   uint64_t uptime_ns, struct buf *out);
/* Checks the parcel's bytes, and sets the rest from them. */
struct error *parcel_parse(struct parcel *parcel);
struct error *parcel_profile(const struct parcel *parcel, struct profile **out);
void parcel_free(struct parcel *parcel);

static inline bool parcel_is_settled(const struct parcel *parcel,
				     uint32_t sample)
{
	return parcel->settled[sample / 8] >> sample % 8 & 1;
}

static inline void parcel_settle(struct parcel *parcel, uint32_t sample)
{
	parcel->settled[sample / 8] |= (uint8_t)(1U << sample % 8);
}

#endif
