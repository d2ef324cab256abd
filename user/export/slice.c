// SPDX-License-Identifier: GPL-2.0-or-later
/* Copies part of a profile into a new one that holds only what it uses. */
#include "export/slice.h"

uint32_t slice_string(struct slice *slice, uint32_t string)
{
	return profile_intern(slice->to, profile_string(slice->from, string));
}

void slice_start(struct slice *slice)
{
	const struct profile *from = slice->from;
	struct profile *to = slice->to = profile_new();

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
	map_free(&slice->locations);
	map_free(&slice->mappings);
	vec_free(&slice->stack);
}

static uint32_t copy_mapping(struct slice *slice, uint32_t index)
{
	uint32_t copy = (uint32_t)map_get_number(&slice->mappings, index);
	struct profile_mapping mapping = slice->from->mappings.items[index];

	if (copy || !index)
		return copy;
	mapping.file = slice_string(slice, mapping.file);
	mapping.build_id = slice_string(slice, mapping.build_id);
	copy = profile_add_mapping(slice->to, &mapping);
	if (copy)
		map_put_number(&slice->mappings, index, copy);
	return copy;
}

static struct source_frame frame_of(const struct profile *profile,
				    const struct profile_line *line)
{
	const struct profile_function *function =
		&profile->functions.items[line->function];

	return (struct source_frame){
		.name = profile_string(profile, function->name),
		.system_name = profile_string(profile, function->system_name),
		.file = profile_string(profile, function->file),
		.start_line = function->start_line,
		.line = line->line,
		.column = line->column,
		.discriminator = line->discriminator,
	};
}

static uint32_t copy_location(struct slice *slice, uint32_t index)
{
	const struct profile *from = slice->from;
	const struct profile_location *location = &from->locations.items[index];
	uint32_t copy = (uint32_t)map_get_number(&slice->locations, index);
	AUTO_VEC VEC(struct source_frame) frames = { 0 };
	char name[PROFILE_UNNAMED_SIZE];

	if (copy)
		return copy;
	for (uint32_t i = 0; i < location->nr_lines; i++)
		vec_push(
			&frames,
			frame_of(from,
				 &from->lines.items[location->first_line + i]));
	if (!frames.count && slice->name_all)
		vec_push(&frames, { profile_unnamed(from, index, name) });
	copy = profile_add_location(slice->to, location->kind,
				    copy_mapping(slice, location->mapping),
				    location->address, frames.items,
				    frames.count);
	if (copy)
		map_put_number(&slice->locations, index, copy);
	return copy;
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

		vec_push(&slice->stack, copy_location(slice, location));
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
