// SPDX-License-Identifier: GPL-2.0-or-later
/* Sums sample times in steps that are as fine as a screen can show. */
#include "formats/flame_times.h"

#include "formats/flame_numbers.h"
#include "formats/flame_stacks.h"
#include "profile/sample_times.h"

#define MAX_STEPS 2000
#define NS_PER_US 1000

struct placed_time {
	int64_t begin_us, length_us;
	const int64_t *values;
	uint32_t row;
};

/* A wait has the time of its end, and the values { count, count * length }. */
static int64_t length_us(const int64_t *values, int wait_type)
{
	if (wait_type <= 0 || values[0] <= 0 || values[wait_type] <= 0)
		return 0;
	return values[wait_type] / values[0] / NS_PER_US;
}

/* Gives 1, 2 or 5 times a power of ten, so that a range has round ends. */
static int64_t choose_step(const struct profile *profile, int64_t span_us)
{
	int64_t least =
		MAX(span_us / MAX_STEPS, profile->time_step_ns / NS_PER_US);

	/* A step that is shorter than the clock's period would look idle. */
	if (!strcmp(profile_string(profile, profile->period_type.unit),
		    "nanoseconds"))
		least = MAX(least, MIN(profile->period / NS_PER_US, span_us));
	for (int64_t power = 1;; power *= 10)
		if (5 * power >= least)
			return power * (power >= least	   ? 1 :
					2 * power >= least ? 2 :
							     5);
}

static int64_t round_up(int64_t time, int64_t step)
{
	return (time + step - 1) / step * step;
}

static int compare_times(const void *one, const void *other)
{
	const struct placed_time *a = one, *b = other;

	return 4 * COMPARE(a->row, b->row) +
	       2 * COMPARE(a->begin_us, b->begin_us) +
	       COMPARE(a->length_us, b->length_us);
}

static void write_times(struct flame_times *strip, uint32_t nr_types,
			const struct placed_time *list, size_t count,
			struct buf *out)
{
	for (size_t first = 0, end = 1; first < count; end++) {
		if (end < count && !compare_times(&list[first], &list[end]))
			continue;
		flame_add_number(out,
				 list[first].row -
					 (first ? list[first - 1].row : 0));
		flame_add_number(out, (uint64_t)list[first].begin_us);
		flame_add_number(out, (uint64_t)list[first].length_us);
		for (uint32_t i = 0; i < nr_types; i++) {
			uint64_t sum = 0;

			for (size_t at = first; at < end; at++)
				sum += (uint64_t)MAX(list[at].values[i], 0);
			flame_add_number(out, sum);
		}
		strip->count++;
		first = end;
	}
}

void flame_times_write(struct flame_times *strip, const struct profile *profile,
		       const uint32_t *rows, struct buf *out)
{
	AUTO_VEC VEC(struct placed_time) list = { 0 };
	int64_t first = 0, last = MAX(profile->duration_ns / NS_PER_US, 1);

	*strip = (struct flame_times){ .wait_type = profile_find_type(
					       profile, "off_cpu") };
	vec_for_each(time, &profile->times) {
		const int64_t *values = profile_time_values(profile, time);
		int64_t length = length_us(values, strip->wait_type);
		int64_t end = time->offset_ns / NS_PER_US;

		if (rows[time->sample] == FLAME_NO_ROW)
			continue;
		vec_push(&list,
			 { end - length, length, values, rows[time->sample] });
		first = MIN(first, end - length);
		last = MAX(last, end + !length);
	}
	if (!list.count)
		return;
	strip->step_us = choose_step(profile, last - first);
	strip->start_us = -round_up(-first, strip->step_us);
	strip->span_us = round_up(last, strip->step_us) - strip->start_us;
	vec_for_each(time, &list) {
		time->begin_us -= strip->start_us;
		if (!time->length_us)
			time->begin_us -= time->begin_us % strip->step_us;
	}
	vec_sort(&list, compare_times);
	write_times(strip, profile->nr_types, list.items, list.count, out);
}
