// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the samples of a stretch of time. */
#include "profile/time_range.h"

#include <math.h>

#include "profile/events.h"
#include "profile/sample_times.h"

/* A sample may have been anywhere in its step, so the middle is the least wrong. */
static int64_t moment_of(const struct profile *profile,
			 const struct profile_time *time)
{
	int64_t step_ns = profile->time_step_ns, moment = time->offset_ns;

	if (step_ns > PROFILE_FINEST_STEP_NS)
		moment +=
			MIN(step_ns, MAX(profile->duration_ns - moment, 0)) / 2;
	return profile->time_ns + moment;
}

struct error *profile_time_span(const struct profile *profile,
				struct time_range *span)
{
	if (profile->time_ns <= 0 || profile->time_ns > LATEST_TIME_NS ||
	    profile->duration_ns > LATEST_TIME_NS)
		return error_new(
			"it has no times, so --since and --until cannot pick a part of it");
	span->since_ns = profile->time_ns;
	span->until_ns = profile->time_ns + MAX(profile->duration_ns, 1);
	vec_for_each(time, &profile->times)
		span->until_ns =
			MAX(span->until_ns, moment_of(profile, time) + 1);
	return NULL;
}

static int64_t overlap_ns(struct time_range one, struct time_range other)
{
	int64_t since_ns = MAX(one.since_ns, other.since_ns);
	int64_t until_ns = MIN(one.until_ns, other.until_ns);

	return until_ns > since_ns ? until_ns - since_ns : 0;
}

/* Cuts @time and its @values. Returns false if nothing is left. */
static bool cut_time(const struct profile *profile, struct time_range range,
		     struct profile_time *time, int64_t *values)
{
	int64_t end_ns = moment_of(profile, time);
	int64_t length_ns = profile_wait_length(profile, time), kept_ns;

	if (!length_ns)
		return end_ns >= range.since_ns && end_ns < range.until_ns;
	kept_ns = overlap_ns((struct time_range){ end_ns - length_ns, end_ns },
			     range);
	if (kept_ns < length_ns && profile_has_wall_times(profile)) {
		values[0] = llround((double)values[0] * (double)kept_ns /
				    (double)length_ns);
		values[1] = kept_ns;
	} else if (kept_ns < length_ns) {
		values[1] = values[0] * kept_ns;
	}
	if (kept_ns && end_ns > range.until_ns)
		time->offset_ns -= end_ns - range.until_ns;
	return kept_ns;
}

static int64_t *values_of(const struct profile *profile, size_t sample)
{
	return profile->values.items + sample * profile->nr_types;
}

static void add_values(struct profile *profile, size_t sample,
		       const int64_t *values, int sign)
{
	for (uint32_t i = 0; i < profile->nr_types; i++)
		values_of(profile, sample)[i] += sign * values[i];
}

/* Leaves each sample with its share of what has no time. */
static bool cut_untimed(struct profile *profile, double share)
{
	vec_for_each(time, &profile->times)
		add_values(profile, time->sample,
			   profile_time_values(profile, time), -1);
	for (size_t i = 0; share < 1 && i < profile->samples.count; i++) {
		int64_t *values = values_of(profile, i);

		for (uint32_t j = 0; j < profile->nr_types; j++) {
			if (values[j] && share > 0 &&
			    !profile_loss(profile, &profile->samples.items[i]))
				return false;
			values[j] = (int64_t)ceil((double)values[j] * share);
		}
	}
	return true;
}

/* The times are added again in place, each no later in the list than it was. */
static void cut_times(struct profile *profile, struct time_range range)
{
	size_t count = profile->times.count;
	int64_t values[PROFILE_MAX_VALUES];

	vec_for_each(sample, &profile->samples)
		sample->first_time = sample->last_time = 0;
	profile->times.count = profile->time_values.count = 0;
	for (size_t i = 0; i < count; i++) {
		struct profile_time *time = &profile->times.items[i];

		memcpy(values, profile_time_values(profile, time),
		       profile->nr_types * sizeof(*values));
		if (!cut_time(profile, range, time, values))
			continue;
		add_values(profile, time->sample, values, 1);
		profile_add_time(profile, time->sample, time->offset_ns,
				 values);
	}
}

struct error *profile_cut_to_range(struct profile *profile,
				   struct time_range range, bool *keep)
{
	struct time_range span;
	int64_t kept_ns;

	TRY(profile_time_span(profile, &span));
	kept_ns = overlap_ns(span, range);
	if (!cut_untimed(profile, (double)kept_ns / (double)(span.until_ns -
							     span.since_ns))) {
		AUTO_FREE char *whole = time_range_text(span, span);

		return error_new(
			"its samples have no times of their own, so the range must take all or none of it: %s",
			whole);
	}
	cut_times(profile, range);
	for (size_t i = 0; i < profile->samples.count; i++) {
		bool has_value = false;

		for (uint32_t j = 0; j < profile->nr_types; j++)
			has_value |= profile_value(profile, i, j) != 0;
		keep[i] &= has_value;
	}
	profile->duration_ns = MIN(profile->duration_ns, kept_ns);
	if (kept_ns && range.since_ns > profile->time_ns) {
		int64_t start_ns = profile->time_ns;

		profile_move_start(profile, range.since_ns);
		/* Such a start would pass for a date in 1970. */
		if (start_ns == PROFILE_UNDATED_NS)
			profile->time_ns = start_ns;
	}
	return NULL;
}
