// SPDX-License-Identifier: GPL-2.0-or-later
/* The profile model: tables in which each entry is stored once. */
#include "profile/profile.h"

#include <assert.h>

#include "util/map.h"
#include "util/text.h"

struct profile *profile_new(void)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));

	string_table_init(&profile->strings);
	vec_push(&profile->mappings, { 0 });
	vec_push(&profile->functions, { 0 });
	vec_push(&profile->locations, { 0 });
	/* An empty run of these is then still a valid pointer. */
	vec_reserve(&profile->lines, 1);
	vec_reserve(&profile->frames, 1);
	vec_reserve(&profile->labels, 1);
	vec_reserve(&profile->values, 1);
	return profile;
}

void profile_drop_index(struct profile *profile)
{
	hash_index_free(&profile->index.mappings);
	hash_index_free(&profile->index.functions);
	hash_index_free(&profile->index.locations);
	hash_index_free(&profile->index.samples);
}

struct profile *profile_get(struct profile *profile)
{
	__atomic_add_fetch(&profile->extra_references, 1, __ATOMIC_RELAXED);
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile ||
	    __atomic_fetch_sub(&profile->extra_references, 1, __ATOMIC_ACQ_REL))
		return;
	string_table_free(&profile->strings);
	profile_drop_index(profile);
	vec_free(&profile->mappings);
	vec_free(&profile->functions);
	vec_free(&profile->locations);
	vec_free(&profile->lines);
	vec_free(&profile->samples);
	vec_free(&profile->frames);
	vec_free(&profile->labels);
	vec_free(&profile->values);
	vec_free(&profile->times);
	vec_free(&profile->time_values);
	vec_free(&profile->comments);
	free(profile);
}

uint32_t profile_intern_bytes(struct profile *profile, const char *text,
			      size_t size)
{
	AUTO_BUF struct buf fixed = { 0 };
	const char *nul;

	if (!size || !memchr(text, '\0', size))
		return string_table_add(&profile->strings, text, size);
	while ((nul = memchr(text, '\0', size))) {
		buf_add(&fixed, text, (size_t)(nul - text));
		buf_add_text(&fixed, "\\x00");
		size -= (size_t)(nul + 1 - text);
		text = nul + 1;
	}
	buf_add(&fixed, text, size);
	return string_table_add(&profile->strings, fixed.data, fixed.size);
}

uint32_t profile_intern(struct profile *profile, const char *text)
{
	return text ? string_table_add(&profile->strings, text, strlen(text)) :
		      0;
}

void profile_add_type(struct profile *profile, const char *name,
		      const char *unit)
{
	struct profile_type *type = &profile->types[profile->nr_types];

	assert(profile->nr_types < PROFILE_MAX_VALUES);
	assert(!profile->samples.count);
	type->name = profile_intern(profile, name);
	type->unit = profile_intern(profile, unit);
	profile->nr_types++;
}

static uint64_t pair(uint32_t high, uint32_t low)
{
	return (uint64_t)high << 32 | low;
}

static bool same_mapping(const struct profile_mapping *a,
			 const struct profile_mapping *b)
{
	return a->start == b->start && a->limit == b->limit &&
	       a->file_offset == b->file_offset && a->file == b->file &&
	       a->build_id == b->build_id &&
	       a->has_functions == b->has_functions &&
	       a->has_files == b->has_files && a->has_lines == b->has_lines &&
	       a->has_inlines == b->has_inlines;
}

uint32_t profile_add_mapping(struct profile *profile,
			     const struct profile_mapping *mapping)
{
	uint64_t key[] = { mapping->start, mapping->limit, mapping->file_offset,
			   pair(mapping->file, mapping->build_id) };
	uint32_t hash = (uint32_t)hash_bytes(key, sizeof(key), 0);
	struct hash_index *index = &profile->index.mappings;
	struct index_slot *slot;

	hash_index_for_each(slot, index, hash)
		if (same_mapping(&profile->mappings.items[slot->number],
				 mapping))
			return slot->number;
	vec_push(&profile->mappings, *mapping);
	return hash_index_fill(index, slot, hash, profile->mappings.count - 1);
}

uint32_t profile_add_function(struct profile *profile,
			      const struct profile_function *function)
{
	uint32_t hash = (uint32_t)hash_mix(
		hash_mix(0, pair(function->system_name, function->name)),
		pair(function->start_line, function->file));
	struct hash_index *index = &profile->index.functions;
	struct index_slot *slot;

	hash_index_for_each(slot, index, hash)
		if (!memcmp(&profile->functions.items[slot->number], function,
			    sizeof(*function)))
			return slot->number;
	vec_push(&profile->functions, *function);
	return hash_index_fill(index, slot, hash, profile->functions.count - 1);
}

static bool same_location(const struct profile *profile,
			  const struct profile_location *known,
			  const struct profile_location *wanted,
			  const struct profile_line *lines)
{
	return known->address == wanted->address &&
	       known->mapping == wanted->mapping &&
	       known->kind == wanted->kind &&
	       known->nr_lines == wanted->nr_lines &&
	       (!known->nr_lines ||
		!memcmp(profile->lines.items + known->first_line, lines,
			known->nr_lines * sizeof(*lines)));
}

uint32_t profile_add_lines(struct profile *profile, enum frame_kind kind,
			   uint32_t mapping, uint64_t address,
			   const struct profile_line *lines, size_t nr_lines)
{
	struct profile_location location = {
		.address = address,
		.mapping = mapping,
		.first_line = (uint32_t)profile->lines.count,
		.nr_lines = (uint32_t)nr_lines,
		.kind = kind,
	};
	uint64_t hash = hash_mix(hash_mix(0, address), mapping);
	struct hash_index *index = &profile->index.locations;
	struct index_slot *slot;

	for (size_t i = 0; i < nr_lines; i++)
		hash = hash_mix(hash, pair(lines[i].line,
					   lines[i].function ^ lines[i].column
								       << 20));
	hash_index_for_each(slot, index, (uint32_t)hash)
		if (same_location(profile,
				  &profile->locations.items[slot->number],
				  &location, lines))
			return slot->number;
	vec_push(&profile->locations, location);
	for (size_t i = 0; i < nr_lines; i++)
		vec_push(&profile->lines, lines[i]);
	return hash_index_fill(index, slot, (uint32_t)hash,
			       profile->locations.count - 1);
}

static struct profile_line line_of(struct profile *profile,
				   const struct source_frame *frame)
{
	struct profile_function function = { .start_line = frame->start_line };

	function.name = profile_intern(profile, frame->name);
	function.system_name =
		frame->system_name == frame->name ?
			function.name :
			profile_intern(profile, frame->system_name);
	function.file = profile_intern(profile, frame->file);
	return (struct profile_line){ profile_add_function(profile, &function),
				      frame->line, frame->column,
				      frame->discriminator };
}

uint32_t profile_add_location(struct profile *profile, enum frame_kind kind,
			      uint32_t mapping, uint64_t address,
			      const struct source_frame *frames,
			      size_t nr_frames)
{
	AUTO_VEC VEC(struct profile_line) lines = { 0 };

	if (nr_frames == 1) {
		struct profile_line only = line_of(profile, frames);

		return profile_add_lines(profile, kind, mapping, address, &only,
					 1);
	}
	for (size_t i = 0; i < nr_frames; i++)
		vec_push(&lines, line_of(profile, &frames[i]));
	return profile_add_lines(profile, kind, mapping, address, lines.items,
				 lines.count);
}

/* Its hash goes stale, which can cost a second equal entry and nothing more. */
void profile_rename(struct profile *profile, uint32_t location,
		    const struct source_frame *frames, size_t nr_frames)
{
	struct profile_location *at = &profile->locations.items[location];

	at->first_line = (uint32_t)profile->lines.count;
	at->nr_lines = (uint32_t)nr_frames;
	for (size_t i = 0; i < nr_frames; i++)
		vec_push(&profile->lines, line_of(profile, &frames[i]));
}

static bool same_sample(const struct profile *profile,
			const struct profile_sample *known,
			const struct profile_sample *wanted,
			const uint32_t *locations,
			const struct profile_label *labels)
{
	if (known->nr_frames != wanted->nr_frames ||
	    known->nr_labels != wanted->nr_labels)
		return false;
	for (uint32_t i = 0; i < known->nr_labels; i++) {
		const struct profile_label *x = &labels[i];
		const struct profile_label *y =
			&profile->labels.items[known->first_label + i];

		if (x->key != y->key || x->text != y->text ||
		    x->unit != y->unit || x->number != y->number)
			return false;
	}
	return !known->nr_frames ||
	       !memcmp(profile_frames(profile, known), locations,
		       known->nr_frames * sizeof(*locations));
}

uint32_t profile_add_sample(struct profile *profile, const uint32_t *locations,
			    size_t nr_locations,
			    const struct profile_label *labels,
			    size_t nr_labels, const int64_t *values)
{
	struct profile_sample sample = {
		.first_frame = (uint32_t)profile->frames.count,
		.nr_frames = (uint32_t)nr_locations,
		.first_label = (uint32_t)profile->labels.count,
		.nr_labels = (uint32_t)nr_labels,
	};
	struct hash_index *index = &profile->index.samples;
	struct index_slot *slot;
	uint64_t hash = 0;

	if (nr_locations)
		hash = hash_bytes(locations, nr_locations * sizeof(uint32_t),
				  0);
	for (size_t i = 0; i < nr_labels; i++)
		hash = hash_mix(hash_mix(hash,
					 pair(labels[i].key, labels[i].text)),
				(uint64_t)labels[i].number);
	hash_index_for_each(slot, index, (uint32_t)hash)
		if (same_sample(profile,
				&profile->samples.items[slot->number - 1],
				&sample, locations, labels))
			break;
	if (slot->number && !profile->keeps_equal_samples) {
		int64_t *sums = profile->values.items +
				(size_t)(slot->number - 1) * profile->nr_types;

		for (uint32_t i = 0; i < profile->nr_types; i++)
			sums[i] += values[i];
		return slot->number - 1;
	}
	vec_push(&profile->samples, sample);
	if (!slot->number)
		hash_index_fill(index, slot, (uint32_t)hash,
				profile->samples.count);
	vec_append(&profile->frames, locations, nr_locations);
	vec_append(&profile->labels, labels, nr_labels);
	vec_append(&profile->values, values, profile->nr_types);
	return (uint32_t)profile->samples.count - 1;
}
