/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * When each part of a sample was taken. A sample's times are in no order, and
 * their values add up to at most its own. The rest has no time: lost samples,
 * and all of a file that kept none.
 */
#ifndef EHPROF_PROFILE_SAMPLE_TIMES_H
#define EHPROF_PROFILE_SAMPLE_TIMES_H

#include "profile/profile.h"

/* The time_step_ns of a profile that has each sample's own time. */
#define PROFILE_FINEST_STEP_NS 1000
/*
 * A wall clock counts a longer wait in parts, each but the last at least this long.
 * It is no round number, so that a loop of sleeps does not pass for such parts.
 */
#define PROFILE_WAIT_PART_NS 870000000

/* @values has one for each type. The caller sets the profile's time_step_ns. */
void profile_add_time(struct profile *profile, uint32_t sample,
		      int64_t offset_ns, const int64_t *values);
/*
 * Gives @sample of @into the times that @source has in @from. The two have the
 * same types, and their time_ns are set.
 */
void profile_copy_times(struct profile *into, uint32_t sample,
			const struct profile *from, uint32_t source);
/* Moves the profile's start, and leaves each sample at its time of day. */
void profile_move_start(struct profile *profile, int64_t time_ns);
void profile_drop_times(struct profile *profile);

/* The part of its sample's values that was taken at @time. */
static inline const int64_t *
profile_time_values(const struct profile *profile,
		    const struct profile_time *time)
{
	return profile->time_values.items +
	       (size_t)(time - profile->times.items) * profile->nr_types;
}

static inline const struct profile_time *
profile_linked_time(const struct profile *profile, uint32_t link)
{
	return link ? &profile->times.items[link - 1] : NULL;
}

/* Declares @time as each time of @sample, which is a pointer. */
#define for_each_time(time, profile, sample)                             \
	for (const struct profile_time *time =                           \
		     profile_linked_time(profile, (sample)->first_time); \
	     (time); (time) = profile_linked_time(profile, (time)->next))

#endif
