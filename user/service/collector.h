/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Takes the service's profiles from its recorders, and keeps them in the history.
 * Any thread may read the history. The other calls are the main loop's.
 */
#ifndef EHPROF_SERVICE_COLLECTOR_H
#define EHPROF_SERVICE_COLLECTOR_H

#include "service/history/history.h"
#include "service/history/history_pprof.h"
#include "service/sampling.h"

struct collector {
	struct sampling *sampling;
	bool keeps_history, keeps_totals;

	pthread_mutex_t lock; /* guards all below */
	struct interval *intervals[EHPROF_MAX_CAPTURES]; /* in the duty cycle */
	uint64_t numbers[EHPROF_MAX_CAPTURES]; /* of each event's open interval */
	/* The part of each open interval that a reader of the history has cut off. */
	struct profile *early[EHPROF_MAX_CAPTURES];
	/* Since the start; NULL while there are none. */
	struct profile *totals[EHPROF_MAX_CAPTURES];
	struct history histories[EHPROF_MAX_CAPTURES];
	struct labeller labeller;
};

struct history_stats {
	uint64_t bytes, limit, seconds;
	uint64_t first_interval, last_interval; /* of those that ended, or 0 */
};

/* @self starts zeroed, and borrows the labels of @config until the next call. */
void collector_init(struct collector *self, struct sampling *sampling,
		    const struct config *config);
/* A change of rules empties the history, which may hold what they now exclude. */
void collector_follow(struct collector *self, const struct config *config);
void collector_free(struct collector *self);

void collector_open_intervals(struct collector *self);
void collector_close_intervals(struct collector *self);
/* Ends an event's interval. The profile's time_ns is on CLOCK_BOOTTIME. */
struct profile *collector_take(struct collector *self, size_t event);
/* Adds such a profile to @sum, which is made if it is NULL. */
void collector_merge(struct profile **sum, const struct profile *more);

/*
 * A copy of all that an event with @has_totals has had, or NULL. The totals start anew
 * when the rules change, and when they have too many stacks.
 */
struct profile *collector_totals(struct collector *self, size_t event);
/* Unless the query names an interval, it reaches up to this moment. */
struct error *collector_read_history(struct collector *self, size_t event,
				     const struct history_query *query,
				     struct history_extract *out);
/* The same as a profile, which takes ten times the memory. */
struct error *collector_history_profile(struct collector *self, size_t event,
					const struct history_query *query,
					struct profile **out);
void collector_history_stats(struct collector *self, size_t event,
			     struct history_stats *stats);

#endif
