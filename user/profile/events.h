/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Which event a profile measures, as its sample types tell. */
#ifndef EHPROF_PROFILE_EVENTS_H
#define EHPROF_PROFILE_EVENTS_H

#include "profile/profile.h"

#define EVENT_CPU "cpu"
/* Folded text with two counts has this type, and then "samples". */
#define TYPE_BASE "base"
/* The time_ns of a profile whose times count from no known date. */
#define PROFILE_UNDATED_NS 1

/* The type for the name of an event: "cpu" for cpu-clock. The caller frees it. */
char *event_sample_type(const char *name);
/* Whether two names, of events or of their types, mean the same. */
bool event_names_agree(const char *one, const char *other);

/* The name of its last type, or "heap" or "mutex". */
const char *profile_event(const struct profile *profile);
/* Whether it counts samples of no stated event, as folded text does. */
bool profile_has_no_event(const struct profile *profile);
/*
 * The index of the value that is time spent waiting, or -1. Each of the profile's
 * times is then the end of as many equal waits as its first value says.
 */
int profile_wait_value(const struct profile *profile);
/*
 * Whether it is of the wall clock, with exact times. Each is then the end of a time
 * for which one thread had that stack.
 */
bool profile_has_wall_times(const struct profile *profile);
/* For how long before @time its thread was waiting there, or 0 for a moment. */
int64_t profile_wait_length(const struct profile *profile,
			    const struct profile_time *time);
/* Whether a wall clock or a dump found the thread on a CPU, or ready for one. */
bool sample_is_awake(const struct profile *profile,
		     const struct profile_sample *sample);

/* The marker that gives the cause, if @sample stands for lost ones; else NULL. */
const char *profile_loss(const struct profile *profile,
			 const struct profile_sample *sample);

#endif
