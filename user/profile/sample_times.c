// SPDX-License-Identifier: GPL-2.0-or-later
/* When each part of a sample was taken. */
#include "profile/sample_times.h"

void profile_add_time(struct profile *profile, uint32_t sample,
		      int64_t offset_ns, const int64_t *values)
{
	struct profile_sample *owner = &profile->samples.items[sample];
	uint32_t link = (uint32_t)profile->times.count + 1;

	vec_push(&profile->times, { .offset_ns = offset_ns, .sample = sample });
	vec_reserve(&profile->time_values, profile->nr_types);
	for (uint32_t i = 0; i < profile->nr_types; i++)
		profile->time_values.items[profile->time_values.count++] =
			values[i];
	if (owner->last_time)
		profile->times.items[owner->last_time - 1].next = link;
	else
		owner->first_time = link;
	owner->last_time = link;
}

void profile_copy_times(struct profile *into, uint32_t sample,
			const struct profile *from, uint32_t source)
{
	into->time_step_ns = MAX(into->time_step_ns, from->time_step_ns);
	for_each_time(time, from, &from->samples.items[source])
		profile_add_time(into, sample,
				 from->time_ns - into->time_ns +
					 time->offset_ns,
				 profile_time_values(from, time));
}

void profile_move_start(struct profile *profile, int64_t time_ns)
{
	vec_for_each(time, &profile->times)
		time->offset_ns += profile->time_ns - time_ns;
	profile->time_ns = time_ns;
}

void profile_drop_times(struct profile *profile)
{
	vec_for_each(sample, &profile->samples)
		sample->first_time = sample->last_time = 0;
	vec_free(&profile->times);
	vec_free(&profile->time_values);
	profile->time_step_ns = 0;
}
