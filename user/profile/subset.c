// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies part of a profile into a new one that holds only what it uses. */
#include "profile/subset.h"

uint32_t slice_string(struct slice *slice, uint32_t string)
{
	if (string && !slice->strings[string])
		slice->strings[string] = profile_intern(
			slice->to, profile_string(slice->from, string));
	return slice->strings[string];
}

void slice_start(struct slice *slice)
{
	const struct profile *from = slice->from;
	struct profile *to = slice->to = profile_new();

	slice->strings = xcalloc(profile_nr_strings(from), sizeof(uint32_t));
	slice->mappings = xcalloc(from->mappings.count, sizeof(uint32_t));
	slice->functions = xcalloc(from->functions.count, sizeof(uint32_t));
	slice->locations = xcalloc(from->locations.count, sizeof(uint32_t));
	for (uint32_t i = 0; i < from->nr_types; i++)
		profile_add_type(to, profile_string(from, from->types[i].name),
				 profile_string(from, from->types[i].unit));
	to->default_type = slice_string(slice, from->default_type);
	to->period_type.name = slice_string(slice, from->period_type.name);
	to->period_type.unit = slice_string(slice, from->period_type.unit);
	to->period = from->period;
	to->time_ns = from->time_ns;
	to->duration_ns = from->duration_ns;
}

void slice_free(struct slice *slice)
{
	profile_free(slice->to);
	free(slice->strings);
	free(slice->mappings);
	free(slice->functions);
	free(slice->locations);
	vec_free(&slice->stack);
}

static uint32_t copy_mapping(struct slice *slice, uint32_t index)
{
	struct profile_mapping mapping;

	if (!index || slice->mappings[index])
		return slice->mappings[index];
	mapping = slice->from->mappings.items[index];
	mapping.file = slice_string(slice, mapping.file);
	mapping.build_id = slice_string(slice, mapping.build_id);
	return slice->mappings[index] =
		       profile_add_mapping(slice->to, &mapping);
}

/* Entries that are distinct in the source stay so, and need no lookup. */
static uint32_t copy_function(struct slice *slice, uint32_t index)
{
	struct profile_function function = slice->from->functions.items[index];

	if (slice->functions[index])
		return slice->functions[index];
	function.name = slice_string(slice, function.name);
	function.system_name = slice_string(slice, function.system_name);
	function.file = slice_string(slice, function.file);
	slice->functions[index] = (uint32_t)slice->to->functions.count;
	vec_push(&slice->to->functions, function);
	return slice->functions[index];
}

static void name_location(struct slice *slice, uint32_t index)
{
	struct profile_function function = { 0 };
	char name[PROFILE_UNNAMED_SIZE];

	function.name = profile_intern(slice->to, profile_unnamed(slice->from,
								  index, name));
	vec_push(&slice->to->lines,
		 { profile_add_function(slice->to, &function) });
}

static void copy_location(struct slice *slice, uint32_t index)
{
	struct profile_location location = slice->from->locations.items[index];
	const struct profile_line *lines =
		slice->from->lines.items + location.first_line;
	struct profile *to = slice->to;

	location.mapping = copy_mapping(slice, location.mapping);
	location.first_line = (uint32_t)to->lines.count;
	for (uint32_t i = 0; i < location.nr_lines; i++) {
		struct profile_line line = lines[i];

		line.function = copy_function(slice, line.function);
		vec_push(&to->lines, line);
	}
	if (!location.nr_lines && slice->name_all) {
		name_location(slice, index);
		location.nr_lines = 1;
	}
	slice->locations[index] = (uint32_t)to->locations.count;
	vec_push(&to->locations, location);
}

void slice_stack(struct slice *slice, uint32_t sample)
{
	static const struct source_frame marker = {
		.name = "[truncated: too deep for the server]"
	};
	const struct profile *from = slice->from;
	const struct profile_sample *source = &from->samples.items[sample];
	bool cut = slice->max_depth && source->nr_frames > slice->max_depth;
	uint32_t depth = cut ? slice->max_depth - 1 : source->nr_frames;

	slice->stack.count = 0;
	for (uint32_t i = 0; i < depth; i++) {
		uint32_t location = from->frames.items[source->first_frame + i];

		if (!slice->locations[location])
			copy_location(slice, location);
		vec_push(&slice->stack, slice->locations[location]);
	}
	if (cut)
		vec_push(&slice->stack,
			 profile_add_location(slice->to, FRAME_MARKER, 0, 0,
					      &marker, 1));
}

void slice_sample(struct slice *slice, uint32_t sample, const uint32_t *omit,
		  size_t nr_omit)
{
	const struct profile *from = slice->from;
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
		label.key = slice_string(slice, label.key);
		label.text = slice_string(slice, label.text);
		label.unit = slice_string(slice, label.unit);
		vec_push(&labels, label);
	}
	slice_stack(slice, sample);
	profile_add_sample(slice->to, slice->stack.items, slice->stack.count,
			   labels.items, labels.count,
			   from->values.items +
				   (size_t)sample * from->nr_types);
}
