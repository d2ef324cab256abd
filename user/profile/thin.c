// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Light samples that are neighbours in time form a run. One of them, drawn by
 * weight, stays and takes the values of all. So each stack's expected value is its
 * true one, which cutting stacks short or dropping the rare ones would not give.
 */
#include "profile/thin.h"

#include "profile/heap_values.h"
#include "profile/merge.h"
#include "profile/sample_times.h"
#include "profile/subset.h"
#include "util/clock.h"
#include "util/map.h"

#define IS_TIMED 1

/* One time of a sample, or what is left of the sample beside its times. */
struct piece {
	uint64_t group; /* a run stays within one; IS_TIMED is its lowest bit */
	int64_t offset_ns;
	const int64_t *values;
	uint32_t sample;
};

struct thinning {
	const struct profile *from;
	uint32_t value; /* the one that is the weight */
	int64_t part; /* the weight that ends a run */
	VEC(struct piece) pieces;
	int64_t *untimed; /* nr_types for each sample */
	struct subset subset;
};

static int64_t weight_of(const struct thinning *self, const struct piece *piece)
{
	return MAX(piece->values[self->value], 0);
}

/* A marker such as "[lost: ring full]" must not pass its weight to another. */
static bool stands_alone(const struct thinning *self, uint32_t index)
{
	const struct profile *from = self->from;
	const struct profile_sample *sample = &from->samples.items[index];

	return profile_value(from, index, self->value) >= self->part ||
	       (sample->nr_frames == 1 &&
		from->locations.items[*profile_frames(from, sample)].kind ==
			FRAME_MARKER);
}

static uint64_t group_of(const struct thinning *self, uint32_t index)
{
	uint64_t hash = hash_mix(1, stands_alone(self, index) ? index + 2 : 0);

	for_each_label(label, self->from, &self->from->samples.items[index])
		if (label->text)
			hash = hash_mix(hash, (uint64_t)label->key << 32 |
						      label->text);
	return hash & ~(uint64_t)IS_TIMED;
}

static void add_pieces(struct thinning *self, uint32_t index)
{
	const struct profile *from = self->from;
	int64_t *untimed = self->untimed + (size_t)index * from->nr_types;
	uint64_t group = group_of(self, index);
	bool has_rest = false;

	for (uint32_t i = 0; i < from->nr_types; i++)
		untimed[i] = profile_value(from, index, i);
	for_each_time(time, from, &from->samples.items[index])
	{
		const int64_t *values = profile_time_values(from, time);

		vec_push(&self->pieces,
			 { group | IS_TIMED, time->offset_ns, values, index });
		for (uint32_t i = 0; i < from->nr_types; i++)
			untimed[i] -= values[i];
	}
	for (uint32_t i = 0; i < from->nr_types; i++)
		has_rest |= untimed[i] != 0;
	if (has_rest)
		vec_push(&self->pieces, { group, 0, untimed, index });
}

static int by_group_and_time(const void *one, const void *other)
{
	const struct piece *a = one, *b = other;

	return COMPARE(a->group, b->group)		   ?:
		       COMPARE(a->offset_ns, b->offset_ns) ?:
		       COMPARE(a->sample, b->sample);
}

static void add_run(struct thinning *self, const struct piece *first,
		    const struct piece *end, int64_t weight)
{
	uint64_t noise = hash_mix(hash_mix((uint64_t)self->from->time_ns,
					   (uint64_t)first->offset_ns),
				  first->sample);
	int64_t drawn =
		(int64_t)(hash_mix(noise, 0) % (uint64_t)MAX(weight, 1));
	int64_t values[PROFILE_MAX_VALUES] = { 0 };
	struct subset *subset = &self->subset;
	const struct piece *chosen = first;
	uint32_t sample;

	for (const struct piece *at = first; at < end; at++) {
		if (drawn >= 0)
			chosen = at;
		drawn -= weight_of(self, at);
		for (uint32_t i = 0; i < self->from->nr_types; i++)
			values[i] += at->values[i];
	}
	subset_stack(subset, chosen->sample);
	subset_labels(subset, chosen->sample, NULL, 0);
	sample = profile_add_sample(subset->to, subset->stack.items,
				    subset->stack.count, subset->labels.items,
				    subset->labels.count, values);
	if (chosen->group & IS_TIMED)
		profile_add_time(subset->to, sample, chosen->offset_ns, values);
}

static void add_runs(struct thinning *self)
{
	const struct piece *next = self->pieces.items;

	for (size_t left = self->pieces.count; left;) {
		const struct piece *first = next;
		int64_t weight = 0;

		/* A long wait stays a run of its own. */
		do
			weight += weight_of(self, next++);
		while (--left && weight < self->part &&
		       next->group == first->group &&
		       weight_of(self, next) < self->part);
		add_run(self, first, next, weight);
	}
}

static struct profile *thin_by(const struct profile *from, const bool *keep,
			       uint32_t value, size_t nr_parts)
{
	struct thinning self = { .from = from,
				 .value = value,
				 .subset = { .from = from } };
	struct profile *thinned;

	for (uint32_t i = 0; i < from->samples.count; i++)
		if (!keep || keep[i])
			self.part += MAX(profile_value(from, i, self.value), 0);
	self.part = self.part / (int64_t)MAX(nr_parts, 1) ?: 1;
	self.untimed = xcalloc(from->values.count + 1, sizeof(*self.untimed));
	for (uint32_t i = 0; i < from->samples.count; i++)
		if (!keep || keep[i])
			add_pieces(&self, i);
	vec_sort(&self.pieces, by_group_and_time);
	subset_start(&self.subset);
	add_runs(&self);
	thinned = TAKE(self.subset.to);
	if (thinned->times.count)
		thinned->time_step_ns =
			MAX(from->time_step_ns, (int64_t)NS_PER_MS);
	subset_free(&self.subset);
	vec_free(&self.pieces);
	free(self.untimed);
	return thinned;
}

static struct profile *thin_half(const struct profile *from, const bool *keep,
				 enum heap_value first, size_t nr_parts)
{
	AUTO_PROFILE struct profile *half =
		heap_profile_half(from, keep, first);

	return thin_by(half, NULL, first + 1, nr_parts / 2);
}

/* A stack that only allocates must not be given what another has in use. */
struct profile *profile_thin(const struct profile *from, const bool *keep,
			     size_t nr_parts)
{
	AUTO_PROFILE struct profile *in_use = NULL;
	struct profile *thinned;

	if (!profile_is_heap(from))
		return thin_by(from, keep, profile_default_value(from),
			       nr_parts);
	thinned = thin_half(from, keep, HEAP_ALLOC_OBJECTS, nr_parts);
	in_use = thin_half(from, keep, HEAP_INUSE_OBJECTS, nr_parts);
	error_free(profile_merge(thinned, in_use, NULL));
	thinned->duration_ns = from->duration_ns;
	return thinned;
}

size_t profile_nr_parts(const struct profile *profile)
{
	size_t count = profile->times.count;

	vec_for_each(sample, &profile->samples)
		count += !sample->first_time;
	return count;
}
