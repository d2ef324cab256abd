// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies samples between profiles, with whatever they refer to. */
#include "profile/merge.h"

#include "profile/sample_times.h"
#include "profile/subset.h"

#define NO_VALUE UINT32_MAX

static bool uses_main_binary(const struct profile *profile, const bool *keep)
{
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *sample =
			&profile->samples.items[i];
		const uint32_t *frames = profile_frames(profile, sample);

		if (keep && !keep[i])
			continue;
		for (uint32_t j = 0; j < sample->nr_frames; j++)
			if (profile->locations.items[frames[j]].mapping == 1)
				return true;
	}
	return false;
}

static void pick_values(const int64_t *row, const uint32_t *sources,
			uint32_t count, int64_t *values)
{
	for (uint32_t i = 0; i < count; i++)
		values[i] = sources[i] == NO_VALUE ? 0 : row[sources[i]];
}

/*
 * @sources gives, for each type of @into, the value of @from that it takes. Times
 * are copied if @into has a step for them.
 */
static void copy_samples(struct profile *into, const struct profile *from,
			 const uint32_t *sources, const bool *keep)
{
	AUTO_SUBSET struct subset subset = { .from = from, .to = into };
	int64_t values[PROFILE_MAX_VALUES];

	subset_start(&subset);
	/* The main binary stays first. */
	if (uses_main_binary(from, keep))
		subset_mapping(&subset, 1);
	for (uint32_t i = 0; i < from->samples.count; i++) {
		uint32_t sample;

		if (keep && !keep[i])
			continue;
		subset_stack(&subset, i);
		subset_labels(&subset, i, NULL, 0);
		pick_values(from->values.items + (size_t)i * from->nr_types,
			    sources, into->nr_types, values);
		sample = profile_add_sample(into, subset.stack.items,
					    subset.stack.count,
					    subset.labels.items,
					    subset.labels.count, values);
		if (!into->time_step_ns)
			continue;
		for_each_time(time, from, &from->samples.items[i])
		{
			pick_values(profile_time_values(from, time), sources,
				    into->nr_types, values);
			profile_add_time(into, sample,
					 from->time_ns - into->time_ns +
						 time->offset_ns,
					 values);
		}
	}
}

static bool same_type(const struct profile *one, const struct profile_type *a,
		      const struct profile *other, const struct profile_type *b)
{
	return !strcmp(profile_string(one, a->name),
		       profile_string(other, b->name)) &&
	       !strcmp(profile_string(one, a->unit),
		       profile_string(other, b->unit));
}

static struct profile_type copy_type(struct profile *into,
				     const struct profile *from,
				     const struct profile_type *type)
{
	struct profile_type copy;

	copy.name = profile_intern(into, profile_string(from, type->name));
	copy.unit = profile_intern(into, profile_string(from, type->unit));
	return copy;
}

void profile_list_types(const struct profile *profile, struct buf *out)
{
	for (uint32_t i = 0; i < profile->nr_types; i++)
		buf_printf(out, "%s%s/%s", i ? ", " : "",
			   profile_string(profile, profile->types[i].name),
			   profile_string(profile, profile->types[i].unit));
}

/* The types that two profiles share, as indices into each. */
struct shared {
	uint32_t one[PROFILE_MAX_VALUES], other[PROFILE_MAX_VALUES];
	uint32_t count;
};

static struct error *find_shared(const struct profile *one,
				 const struct profile *other,
				 struct shared *shared)
{
	AUTO_BUF struct buf types = { 0 };

	shared->count = 0;
	for (uint32_t i = 0; i < one->nr_types; i++) {
		for (uint32_t j = 0; j < other->nr_types; j++) {
			if (!same_type(one, &one->types[i], other,
				       &other->types[j]))
				continue;
			shared->one[shared->count] = i;
			shared->other[shared->count++] = j;
			break;
		}
	}
	/* Samples of CPU time and of page faults are both "samples/count". */
	if (shared->count > 1 ||
	    (shared->count && (one->nr_types == 1 || other->nr_types == 1)))
		return NULL;
	profile_list_types(other, &types);
	buf_add_text(&types, " against ");
	profile_list_types(one, &types);
	return error_new("the profiles measure different things: %s",
			 types.data);
}

/* Shortens each of @nr_rows rows, in place, from @width values to @count. */
static void select_columns(int64_t *values, size_t nr_rows, uint32_t width,
			   const uint32_t *sources, uint32_t count)
{
	int64_t row[PROFILE_MAX_VALUES];

	for (size_t i = 0; i < nr_rows; i++) {
		pick_values(values + i * width, sources, count, row);
		memcpy(values + i * count, row, count * sizeof(*row));
	}
}

static void select_values(struct profile *profile, const uint32_t *sources,
			  uint32_t count)
{
	struct profile_type types[PROFILE_MAX_VALUES];
	bool has_default = false;

	select_columns(profile->values.items, profile->samples.count,
		       profile->nr_types, sources, count);
	select_columns(profile->time_values.items, profile->times.count,
		       profile->nr_types, sources, count);
	for (uint32_t j = 0; j < count; j++) {
		types[j] = profile->types[sources[j]];
		has_default |= types[j].name == profile->default_type;
	}
	memcpy(profile->types, types, count * sizeof(*types));
	profile->nr_types = count;
	profile->values.count = profile->samples.count * count;
	profile->time_values.count = profile->times.count * count;
	if (!has_default)
		profile->default_type = 0;
}

void profile_keep_value(struct profile *profile, uint32_t value)
{
	select_values(profile, &value, 1);
}

struct error *profile_share_types(struct profile *one, struct profile *other)
{
	struct shared shared;

	TRY(find_shared(one, other, &shared));
	select_values(one, shared.one, shared.count);
	select_values(other, shared.other, shared.count);
	return NULL;
}

static bool values_fit(const struct profile *profile, uint32_t value,
		       uint64_t *total)
{
	for (size_t i = 0; i < profile->samples.count; i++)
		if (!profile_total_fits(total,
					profile_value(profile, i, value)))
			return false;
	return true;
}

static struct error *check_room(const struct profile *into,
				const struct profile *from,
				const struct shared *shared)
{
	if (into->frames.count + from->frames.count > PROFILE_MAX_FRAMES ||
	    into->times.count + from->times.count > PROFILE_MAX_FRAMES)
		return error_new(
			"together the profiles pass the limit of %u frames or sample times",
			PROFILE_MAX_FRAMES);
	for (uint32_t i = 0; i < shared->count; i++) {
		uint64_t total = 0;

		if (!values_fit(into, shared->one[i], &total) ||
		    !values_fit(from, shared->other[i], &total))
			return error_new(
				"together the values add up to more than 2^62");
	}
	return NULL;
}

static void merge_header(struct profile *into, const struct profile *from)
{
	if (!into->period_type.name)
		into->period_type = copy_type(into, from, &from->period_type);
	into->period = MAX(into->period, from->period);
	if (from->time_ns > 0 &&
	    (into->time_ns <= 0 || from->time_ns < into->time_ns))
		profile_move_start(into, from->time_ns);
	into->time_step_ns = MAX(into->time_step_ns, from->time_step_ns);
	if (from->duration_ns > 0 &&
	    into->duration_ns <= INT64_MAX - from->duration_ns)
		into->duration_ns += from->duration_ns;
	vec_for_each(comment, &from->comments) {
		uint32_t known = profile_nr_strings(into);
		uint32_t string =
			profile_intern(into, profile_string(from, *comment));

		if (string >= known)
			vec_push(&into->comments, string);
	}
}

struct error *profile_merge(struct profile *into, const struct profile *from,
			    const bool *keep)
{
	struct shared shared = { .count = 0 };

	if (into->nr_types) {
		TRY(find_shared(into, from, &shared));
		TRY(check_room(into, from, &shared));
		if (shared.count < into->nr_types)
			select_values(into, shared.one, shared.count);
	} else {
		for (uint32_t i = 0; i < from->nr_types; i++) {
			into->types[i] = copy_type(into, from, &from->types[i]);
			shared.other[i] = i;
		}
		into->nr_types = from->nr_types;
		into->default_type = profile_intern(
			into, profile_string(from, from->default_type));
	}
	merge_header(into, from);
	copy_samples(into, from, shared.other, keep);
	return NULL;
}

/* Puts the times of @old, which is no longer among the samples, after those of @to. */
static void move_times(struct profile *profile,
		       const struct profile_sample *old, uint32_t to)
{
	struct profile_sample *sample = &profile->samples.items[to];
	struct profile_time *times = profile->times.items;

	if (!old->first_time)
		return;
	for (uint32_t link = old->first_time; link; link = times[link - 1].next)
		times[link - 1].sample = to;
	if (sample->last_time)
		times[sample->last_time - 1].next = old->first_time;
	else
		sample->first_time = old->first_time;
	sample->last_time = old->last_time;
}

void profile_relabel(struct profile *profile, relabel_fn *relabel)
{
	size_t nr_samples = profile->samples.count;
	AUTO_FREE struct profile_sample *samples = profile->samples.items;
	AUTO_FREE struct profile_label *labels = profile->labels.items;
	AUTO_FREE uint32_t *frames = profile->frames.items;
	AUTO_FREE int64_t *values = profile->values.items;
	size_t nr_frames = profile->frames.count;

	memset(&profile->samples, 0, sizeof(profile->samples));
	memset(&profile->labels, 0, sizeof(profile->labels));
	memset(&profile->frames, 0, sizeof(profile->frames));
	memset(&profile->values, 0, sizeof(profile->values));
	vec_reserve(&profile->labels, 1);
	vec_reserve(&profile->frames, nr_frames + 1);
	vec_reserve(&profile->values, nr_samples * profile->nr_types + 1);
	hash_index_free(&profile->index.samples);
	for (size_t i = 0; i < nr_samples; i++) {
		const struct profile_sample *old = &samples[i];
		struct profile_label *own = labels + old->first_label;
		size_t kept = 0;

		for (uint32_t j = 0; j < old->nr_labels; j++)
			if (relabel(profile, &own[j]))
				own[kept++] = own[j];
		move_times(profile, old,
			   profile_add_sample(profile,
					      frames + old->first_frame,
					      old->nr_frames, own, kept,
					      values + i * profile->nr_types));
	}
}

struct profile *profile_compare(const struct profile *base,
				const struct profile *after, uint32_t value)
{
	const uint32_t from_base[] = { value, NO_VALUE };
	const uint32_t from_after[] = { NO_VALUE, value };
	struct profile *both = profile_new();

	both->types[0] = both->types[1] =
		copy_type(both, after, &after->types[value]);
	both->nr_types = 2;
	copy_samples(both, after, from_after, NULL);
	copy_samples(both, base, from_base, NULL);
	return both;
}
