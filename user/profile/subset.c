// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies some samples to another profile, with only the entries that they use. */
#include "profile/subset.h"

#include "profile/sample_times.h"

uint32_t subset_string(struct subset *subset, uint32_t string)
{
	if (string && !subset->strings[string])
		subset->strings[string] = profile_intern(
			subset->to, profile_string(subset->from, string));
	return subset->strings[string];
}

void subset_start(struct subset *subset)
{
	const struct profile *from = subset->from;
	struct profile *to = subset->to;

	subset->strings = xcalloc(profile_nr_strings(from), sizeof(uint32_t));
	subset->mappings = xcalloc(from->mappings.count, sizeof(uint32_t));
	subset->functions = xcalloc(from->functions.count, sizeof(uint32_t));
	subset->locations = xcalloc(from->locations.count, sizeof(uint32_t));
	subset->merges = to;
	if (to)
		return;
	to = subset->to = profile_new();
	for (uint32_t i = 0; i < from->nr_types; i++)
		profile_add_type(to, profile_string(from, from->types[i].name),
				 profile_string(from, from->types[i].unit));
	to->default_type = subset_string(subset, from->default_type);
	to->period_type.name = subset_string(subset, from->period_type.name);
	to->period_type.unit = subset_string(subset, from->period_type.unit);
	to->period = from->period;
	to->time_ns = from->time_ns;
	to->duration_ns = from->duration_ns;
}

void subset_free(struct subset *subset)
{
	if (!subset->merges)
		profile_free(subset->to);
	free(subset->strings);
	free(subset->mappings);
	free(subset->functions);
	free(subset->locations);
	vec_free(&subset->stack);
	vec_free(&subset->labels);
	vec_free(&subset->lines);
}

uint32_t subset_mapping(struct subset *subset, uint32_t index)
{
	struct profile_mapping mapping;

	if (!index || subset->mappings[index])
		return subset->mappings[index];
	mapping = subset->from->mappings.items[index];
	mapping.file = subset_string(subset, mapping.file);
	mapping.build_id = subset_string(subset, mapping.build_id);
	return subset->mappings[index] =
		       profile_add_mapping(subset->to, &mapping);
}

/* A new profile needs no lookup, as distinct entries stay distinct. */
static uint32_t copy_function(struct subset *subset, uint32_t index)
{
	struct profile_function function = subset->from->functions.items[index];

	if (subset->functions[index])
		return subset->functions[index];
	function.name = subset_string(subset, function.name);
	function.system_name = subset_string(subset, function.system_name);
	function.file = subset_string(subset, function.file);
	if (subset->merges)
		return subset->functions[index] =
			       profile_add_function(subset->to, &function);
	subset->functions[index] = (uint32_t)subset->to->functions.count;
	vec_push(&subset->to->functions, function);
	return subset->functions[index];
}

static void name_location(struct subset *subset, uint32_t index)
{
	struct profile_function function = { 0 };
	char name[PROFILE_UNNAMED_SIZE];

	function.name = profile_intern(
		subset->to, profile_unnamed(subset->from, index, name));
	vec_push(&subset->lines,
		 { profile_add_function(subset->to, &function) });
}

static uint32_t copy_location(struct subset *subset, uint32_t index)
{
	struct profile_location location = subset->from->locations.items[index];
	struct profile *to = subset->to;

	location.mapping = subset_mapping(subset, location.mapping);
	subset->lines.count = 0;
	vec_append(&subset->lines,
		   subset->from->lines.items + location.first_line,
		   location.nr_lines);
	vec_for_each(line, &subset->lines)
		line->function = copy_function(subset, line->function);
	if (!location.nr_lines && subset->name_all)
		name_location(subset, index);
	if (subset->merges)
		return profile_add_lines(to, location.kind, location.mapping,
					 location.address, subset->lines.items,
					 subset->lines.count);
	location.first_line = (uint32_t)to->lines.count;
	location.nr_lines = (uint32_t)subset->lines.count;
	vec_append(&to->lines, subset->lines.items, subset->lines.count);
	vec_push(&to->locations, location);
	return (uint32_t)to->locations.count - 1;
}

void subset_stack(struct subset *subset, uint32_t sample)
{
	static const struct source_frame marker = { .name = MARKER_TOO_DEEP };
	const struct profile *from = subset->from;
	const struct profile_sample *source = &from->samples.items[sample];
	bool too_deep = subset->max_depth &&
			source->nr_frames > subset->max_depth;
	uint32_t depth = too_deep ? subset->max_depth - 1 : source->nr_frames;

	subset->stack.count = 0;
	for (uint32_t i = 0; i < depth; i++) {
		uint32_t location = from->frames.items[source->first_frame + i];

		if (!subset->locations[location])
			subset->locations[location] =
				copy_location(subset, location);
		vec_push(&subset->stack, subset->locations[location]);
	}
	if (too_deep)
		vec_push(&subset->stack,
			 profile_add_location(subset->to, FRAME_MARKER, 0, 0,
					      &marker, 1));
}

void subset_labels(struct subset *subset, uint32_t sample, const uint32_t *omit,
		   size_t nr_omit)
{
	const struct profile *from = subset->from;

	subset->labels.count = 0;
	for_each_label(source, from, &from->samples.items[sample]) {
		struct profile_label label = *source;
		bool omitted = false;

		for (size_t j = 0; j < nr_omit; j++)
			omitted |= omit[j] == label.key;
		if (omitted)
			continue;
		label.key = subset_string(subset, label.key);
		label.text = subset_string(subset, label.text);
		label.unit = subset_string(subset, label.unit);
		vec_push(&subset->labels, label);
	}
}

void subset_sample(struct subset *subset, uint32_t sample, const uint32_t *omit,
		   size_t nr_omit)
{
	const struct profile *from = subset->from;
	uint32_t copy;

	subset_labels(subset, sample, omit, nr_omit);
	subset_stack(subset, sample);
	copy = profile_add_sample(
		subset->to, subset->stack.items, subset->stack.count,
		subset->labels.items, subset->labels.count,
		from->values.items + (size_t)sample * from->nr_types);
	profile_copy_times(subset->to, copy, from, sample);
}
