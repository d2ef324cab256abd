// SPDX-License-Identifier: GPL-2.0-or-later
/* Tells events apart by their names and sample types. */
#include "profile/events.h"

#include <strings.h>

#include "profile/frame_names.h"
#include "profile/sample_times.h"
#include "util/text.h"

/* 36 years. No time from which this is taken overflows. */
#define LONGEST_WAIT_NS (INT64_C(1) << 60)

char *event_sample_type(const char *name)
{
	bool is_clock = !strcasecmp(name, "cpu-clock") ||
			!strcasecmp(name, "task-clock");
	char *type = xstrdup(is_clock ? EVENT_CPU : name);

	for (char *dash = type; (dash = strchr(dash, '-'));)
		*dash = '_';
	return type;
}

bool event_names_agree(const char *one, const char *other)
{
	AUTO_FREE char *a = event_sample_type(one);
	AUTO_FREE char *b = event_sample_type(other);

	return !strcasecmp(a, b);
}

const char *profile_event(const struct profile *profile)
{
	const char *type = profile_string(
		profile, profile->types[profile->nr_types - 1].name);

	if (text_starts_with(type, "inuse_") ||
	    text_starts_with(type, "alloc_"))
		return "heap";
	return strcmp(type, "delay") ? type : "mutex";
}

bool profile_has_no_event(const struct profile *profile)
{
	return !strcmp(profile_event(profile), "samples");
}

int profile_wait_value(const struct profile *profile)
{
	return profile->nr_types == 2 &&
			       !strcmp(profile_event(profile), "off_cpu") ?
		       1 :
		       -1;
}

bool profile_has_wall_times(const struct profile *profile)
{
	return profile->nr_types == 2 &&
	       profile->time_step_ns == PROFILE_FINEST_STEP_NS &&
	       !strcmp(profile_event(profile), "wall");
}

int64_t profile_wait_length(const struct profile *profile,
			    const struct profile_time *time)
{
	const int64_t *values = profile_time_values(profile, time);

	if (profile_wait_value(profile) >= 0 && values[0] > 0)
		return MIN(values[1] / values[0], LONGEST_WAIT_NS);
	if (profile_has_wall_times(profile) && values[0] > 1)
		return MIN(values[1], LONGEST_WAIT_NS);
	return 0;
}

/* The states are "running" and "runnable". */
bool sample_is_awake(const struct profile *profile,
		     const struct profile_sample *sample)
{
	const struct profile_label *state =
		profile_find_label(profile, sample, LABEL_STATE);

	return state &&
	       text_starts_with(profile_string(profile, state->text), "runn");
}

const char *profile_loss(const struct profile *profile,
			 const struct profile_sample *sample)
{
	const uint32_t *leaf = profile_frames(profile, sample);
	const char *name;

	if (!sample->nr_frames ||
	    profile->locations.items[*leaf].kind != FRAME_MARKER)
		return NULL;
	name = profile_string(profile, location_function_name(profile, *leaf));
	return text_starts_with(name, "[lost") ? name : NULL;
}
