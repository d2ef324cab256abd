// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies part of a profile into a new one that holds only what it uses. */
#include "profile/subset.h"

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
	struct profile *to = subset->to = profile_new();

	subset->strings = xcalloc(profile_nr_strings(from), sizeof(uint32_t));
	subset->mappings = xcalloc(from->mappings.count, sizeof(uint32_t));
	subset->functions = xcalloc(from->functions.count, sizeof(uint32_t));
	subset->locations = xcalloc(from->locations.count, sizeof(uint32_t));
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
	profile_free(subset->to);
	free(subset->strings);
	free(subset->mappings);
	free(subset->functions);
	free(subset->locations);
	vec_free(&subset->stack);
}

static uint32_t copy_mapping(struct subset *subset, uint32_t index)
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

/* Entries that are distinct in the source stay so, and need no lookup. */
static uint32_t copy_function(struct subset *subset, uint32_t index)
{
	struct profile_function function = subset->from->functions.items[index];

	if (subset->functions[index])
		return subset->functions[index];
	function.name = subset_string(subset, function.name);
	function.system_name = subset_string(subset, function.system_name);
	function.file = subset_string(subset, function.file);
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
	vec_push(&subset->to->lines,
		 { profile_add_function(subset->to, &function) });
}

static void copy_location(struct subset *subset, uint32_t index)
{
	struct profile_location location = subset->from->locations.items[index];
	const struct profile_line *lines =
		subset->from->lines.items + location.first_line;
	struct profile *to = subset->to;

	location.mapping = copy_mapping(subset, location.mapping);
	location.first_line = (uint32_t)to->lines.count;
	for (uint32_t i = 0; i < location.nr_lines; i++) {
		struct profile_line line = lines[i];

		line.function = copy_function(subset, line.function);
		vec_push(&to->lines, line);
	}
	if (!location.nr_lines && subset->name_all) {
		name_location(subset, index);
		location.nr_lines = 1;
	}
	subset->locations[index] = (uint32_t)to->locations.count;
	vec_push(&to->locations, location);
}

void subset_stack(struct subset *subset, uint32_t sample)
{
	static const struct source_frame marker = {
		.name = "[truncated: too deep for the server]"
	};
	const struct profile *from = subset->from;
	const struct profile_sample *source = &from->samples.items[sample];
	bool cut = subset->max_depth && source->nr_frames > subset->max_depth;
	uint32_t depth = cut ? subset->max_depth - 1 : source->nr_frames;

	subset->stack.count = 0;
	for (uint32_t i = 0; i < depth; i++) {
		uint32_t location = from->frames.items[source->first_frame + i];

		if (!subset->locations[location])
			copy_location(subset, location);
		vec_push(&subset->stack, subset->locations[location]);
	}
	if (cut)
		vec_push(&subset->stack,
			 profile_add_location(subset->to, FRAME_MARKER, 0, 0,
					      &marker, 1));
}

void subset_sample(struct subset *subset, uint32_t sample, const uint32_t *omit,
		   size_t nr_omit)
{
	const struct profile *from = subset->from;
	const struct profile_sample *source = &from->samples.items[sample];
	AUTO_VEC VEC(struct profile_label) labels = { 0 };

	for (uint32_t i = 0; i < source->nr_labels; i++) {
		struct profile_label label =
			from->labels.items[source->first_label + i];
		bool omitted = false;

		for (size_t j = 0; j < nr_omit; j++)
			omitted |= omit[j] == label.key;
		if (omitted)
			continue;
		label.key = subset_string(subset, label.key);
		label.text = subset_string(subset, label.text);
		label.unit = subset_string(subset, label.unit);
		vec_push(&labels, label);
	}
	subset_stack(subset, sample);
	profile_add_sample(subset->to, subset->stack.items, subset->stack.count,
			   labels.items, labels.count,
			   from->values.items +
				   (size_t)sample * from->nr_types);
}
