// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds each wait of a profile, and picks the few that are worth a line. */
#include "profile/long_waits.h"

#include "profile/events.h"
#include "profile/groups.h"
#include "profile/sample_times.h"
#include "util/clock.h"

#define LISTED_WAITS 20
/* Functions take turns in the list, with this many waits at a time. */
#define WAITS_A_TURN 3
/* A wait stands out if it is this many times its function's mean. */
#define STALL_RATIO 4
/* One that is this many times shorter than its function's longest is not listed. */
#define SHORTEST_RATIO 10
/* People notice this, even where it is the rule. */
#define NOTICED_NS (50 * (int64_t)NS_PER_MS)
/* Fewer of a wall clock's periods than this may be chance. */
#define CHANCE_PERIODS 8

static uint32_t name_of(const struct frame_names *names,
			const struct profile *profile, uint32_t sample)
{
	return FRAME_NAME(frame_names_leaf(names, profile,
					   &profile->samples.items[sample]));
}

static void add_to_sums(struct long_waits *waits, uint32_t name, int64_t count,
			int64_t sum_ns)
{
	waits->by_name[name].count += count;
	waits->by_name[name].sum_ns += sum_ns;
}

static void find_off_cpu(struct long_waits *waits,
			 const struct profile *profile,
			 const struct frame_names *names)
{
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		uint32_t name = name_of(names, profile, i);

		add_to_sums(waits, name, profile_value(profile, i, 0),
			    profile_value(profile, i, 1));
		for_each_time(time, profile, &profile->samples.items[i])
			vec_push(&waits->list,
				 { time->offset_ns,
				   profile_wait_length(profile, time), i,
				   name });
	}
}

static int in_order(const void *one, const void *other)
{
	const struct long_wait *a = one, *b = other;

	return COMPARE(a->order, b->order) ?: COMPARE(a->end_ns, b->end_ns);
}

/* Whether @next goes on with the wait or run of which @last was a part. */
static bool continues(const struct long_wait *last,
		      const struct long_wait *next, int64_t chance_ns)
{
	if (next->order != last->order || next->is_run != last->is_run ||
	    next->end_ns - last->end_ns > next->length_ns + chance_ns)
		return false;
	return next->is_run || (next->sample == last->sample &&
				last->length_ns >= PROFILE_WAIT_PART_NS);
}

/* A run is called after its busiest function. @weights is zero before and after. */
static struct long_wait join(const struct long_wait *parts, size_t count,
			     int64_t *weights)
{
	struct long_wait whole = parts[0];
	int64_t length_ns = 0;

	for (size_t i = 0; i < count; i++) {
		length_ns += parts[i].length_ns;
		weights[parts[i].name] += parts[i].length_ns;
		if (weights[parts[i].name] > weights[whole.name])
			whole = parts[i];
	}
	for (size_t i = 0; i < count; i++)
		weights[parts[i].name] = 0;
	whole.end_ns = parts[count - 1].end_ns;
	whole.length_ns = length_ns;
	return whole;
}

static void find_wall(struct long_waits *waits, const struct profile *profile,
		      const struct frame_names *names, int64_t chance_ns)
{
	AUTO_FREE int64_t *weights =
		xcalloc(names->list.count, sizeof(int64_t));
	struct long_wait *parts;
	size_t count = 0;

	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *sample =
			&profile->samples.items[i];
		int64_t tid = sample_id(profile, sample, LABEL_TID);
		struct long_wait part = {
			.sample = i,
			.name = name_of(names, profile, i),
			.is_run = sample_is_awake(profile, sample),
			.order = (uint32_t)tid,
		};

		for_each_time(time, profile, sample)
		{
			part.end_ns = time->offset_ns;
			part.length_ns = profile_time_values(profile, time)[1];
			if (tid != NO_ID)
				vec_push(&waits->list, part);
		}
	}
	vec_sort(&waits->list, in_order);
	parts = waits->list.items;
	for (size_t at = 0, end; at < waits->list.count; at = end, count++) {
		for (end = at + 1;
		     end < waits->list.count &&
		     continues(parts + end - 1, parts + end, chance_ns);)
			end++;
		parts[count] = join(parts + at, end - at, weights);
		add_to_sums(waits, parts[count].name, 1,
			    parts[count].length_ns);
	}
	waits->list.count = count;
}

static int longest_first(const void *one, const void *other)
{
	const struct long_wait *a = one, *b = other;

	return COMPARE(b->length_ns, a->length_ns)   ?:
		       COMPARE(a->end_ns, b->end_ns) ?:
		       COMPARE(a->sample, b->sample);
}

static int by_turn(const void *one, const void *other)
{
	const struct long_wait *a = one, *b = other;

	return COMPARE(a->order, b->order) ?: longest_first(one, other);
}

/* The very longest waits are those of idle threads, which must not hide a stall. */
static void choose(struct long_waits *waits, int64_t shortest_ns)
{
	size_t count = 0;

	vec_sort(&waits->list, longest_first);
	vec_for_each(wait, &waits->list) {
		struct wait_sums *sums = &waits->by_name[wait->name];
		bool stands_out = wait->length_ns / STALL_RATIO >=
					  sums->sum_ns / MAX(sums->count, 1) &&
				  sums->nr_listed < LISTED_WAITS / 2;

		sums->longest_ns = MAX(sums->longest_ns, wait->length_ns);
		if (wait->length_ns <= shortest_ns ||
		    wait->length_ns < sums->longest_ns / SHORTEST_RATIO ||
		    (sums->nr_listed && !stands_out &&
		     wait->length_ns < NOTICED_NS))
			continue;
		wait->order = stands_out ? 0 :
					   1 + sums->nr_listed / WAITS_A_TURN;
		sums->nr_listed++;
		waits->list.items[count++] = *wait;
	}
	waits->list.count = count;
	vec_sort(&waits->list, by_turn);
	waits->list.count = MIN(count, LISTED_WAITS);
	vec_sort(&waits->list, longest_first);
}

void long_waits_init(struct long_waits *waits, const struct profile *profile,
		     const struct frame_names *names)
{
	int64_t chance_ns = 0;

	*waits = (struct long_waits){
		.by_name = xcalloc(names->list.count, sizeof(struct wait_sums))
	};
	if (profile_wait_value(profile) >= 0) {
		find_off_cpu(waits, profile, names);
	} else if (profile_has_wall_times(profile)) {
		chance_ns = CHANCE_PERIODS * MIN(MAX(profile->period, 0),
						 (int64_t)NS_PER_SECOND);
		find_wall(waits, profile, names, chance_ns);
	}
	choose(waits, chance_ns);
}

void long_waits_free(struct long_waits *waits)
{
	vec_free(&waits->list);
	free(waits->by_name);
}
