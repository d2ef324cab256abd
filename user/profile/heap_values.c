// SPDX-License-Identifier: GPL-2.0-or-later
/* Puts a heap profile together, and takes its two halves apart. */
#include "profile/heap_values.h"

#include "profile/merge.h"
#include "profile/sample_times.h"

static const char *const types[HEAP_NR_VALUES] = {
	"alloc_objects", "alloc_space", "inuse_objects", "inuse_space"
};

static void set_types(struct profile *profile, uint32_t rate)
{
	profile->nr_types = HEAP_NR_VALUES;
	for (int i = 0; i < HEAP_NR_VALUES; i++) {
		profile->types[i].name = profile_intern(profile, types[i]);
		profile->types[i].unit =
			profile_intern(profile, i % 2 ? "bytes" : "count");
	}
	profile->default_type = profile->types[HEAP_INUSE_SPACE].name;
	profile->period_type =
		(struct profile_type){ profile_intern(profile, "space"),
				       profile_intern(profile, "bytes") };
	profile->period = rate;
}

struct profile *heap_profile_new(uint32_t rate)
{
	struct profile *profile = profile_new();

	set_types(profile, rate);
	return profile;
}

/* Spreads @count values, which are in pairs, into rows that have them at @first. */
static void spread(int64_t *values, size_t count, enum heap_value first)
{
	for (size_t row = count / 2; row--;) {
		int64_t wide[HEAP_NR_VALUES] = { 0 };

		memcpy(wide + first, values + row * 2, 2 * sizeof(*wide));
		memcpy(values + row * HEAP_NR_VALUES, wide, sizeof(wide));
	}
}

static void widen(struct profile *profile, enum heap_value first, uint32_t rate)
{
	vec_reserve(&profile->values, profile->values.count + 1);
	spread(profile->values.items, profile->values.count, first);
	profile->values.count *= 2;
	vec_reserve(&profile->time_values, profile->time_values.count + 1);
	spread(profile->time_values.items, profile->time_values.count, first);
	profile->time_values.count *= 2;
	set_types(profile, rate);
}

struct profile *heap_profile_join(struct profile *allocated,
				  struct profile *in_use, uint32_t rate)
{
	int64_t duration_ns = allocated->duration_ns;

	widen(allocated, HEAP_ALLOC_OBJECTS, rate);
	widen(in_use, HEAP_INUSE_OBJECTS, rate);
	in_use->time_ns = allocated->time_ns;
	error_free(profile_merge(allocated, in_use, NULL));
	allocated->duration_ns = duration_ns;
	profile_free(in_use);
	return allocated;
}

bool profile_is_heap(const struct profile *profile)
{
	return profile->nr_types == HEAP_NR_VALUES &&
	       profile_find_type(profile, types[HEAP_ALLOC_SPACE]) ==
		       HEAP_ALLOC_SPACE &&
	       profile_find_type(profile, types[HEAP_INUSE_SPACE]) ==
		       HEAP_INUSE_SPACE;
}

static struct profile *copy_of(const struct profile *profile, const bool *keep)
{
	struct profile *copy = profile_new();

	error_free(profile_merge(copy, profile, keep));
	return copy;
}

static struct profile *samples_with(const struct profile *profile,
				    const bool *keep, enum heap_value first)
{
	AUTO_FREE bool *kept =
		xcalloc(profile->samples.count + 1, sizeof(bool));

	for (size_t i = 0; i < profile->samples.count; i++)
		kept[i] = (!keep || keep[i]) &&
			  (profile_value(profile, i, first) ||
			   profile_value(profile, i, first + 1));
	return copy_of(profile, kept);
}

static void clear_others(int64_t *values, size_t count, enum heap_value first)
{
	for (size_t i = 0; i < count; i++)
		if (i % HEAP_NR_VALUES / 2 != first / 2)
			values[i] = 0;
}

struct profile *heap_profile_half(const struct profile *profile,
				  const bool *keep, enum heap_value first)
{
	struct profile *half = samples_with(profile, keep, first);

	clear_others(half->values.items, half->values.count, first);
	clear_others(half->time_values.items, half->time_values.count, first);
	return half;
}

struct profile *heap_profile_allocations(const struct profile *profile)
{
	AUTO_PROFILE struct profile *narrow = heap_profile_new(0);
	struct profile *half = samples_with(profile, NULL, HEAP_ALLOC_OBJECTS);

	narrow->nr_types = HEAP_INUSE_OBJECTS;
	error_free(profile_share_types(half, narrow));
	return half;
}
