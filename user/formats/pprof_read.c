// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Reads pprof, whose fields are listed in pprof.proto. They may come in
 * any order, so each pass reads only what refers to the earlier ones.
 */
#include <inttypes.h>

#include "formats/format_readers.h"
#include "formats/pprof_times.h"
#include "formats/protobuf.h"
#include "profile/kernel_addresses.h"
#include "profile/prune.h"
#include "util/map.h"

/* Two bytes of input can ask for an entry, so each kind has its own limit. */
#define MAX_ENTRIES (sizeof(size_t) > 4 ? 1U << 25 : 1U << 21)
#define MAX_LINES 1024
#define MAX_LABELS 256
#define MAX_DEPTH (1U << 20)
/* Fields of Profile that ehprof does not write. */
#define PPROF_DROP_FRAMES 7
#define PPROF_KEEP_FRAMES 8
/* One more than the highest field of any message that has only numbers. */
#define NR_FIELDS 11

/* From the file's ids to the profile's indices. Most writers count from 1. */
struct ids {
	const char *what;
	size_t count;
	uint32_t *dense; /* for ids up to the count */
	struct map sparse;
};

struct reader {
	struct protobuf_input input;
	struct profile *profile;
	VEC(uint32_t) strings;
	struct ids mappings, functions, locations;
	VEC(uint8_t) mapping_kinds; /* by index */
	uint32_t drop_frames, keep_frames; /* strings */
	uint64_t nr_frames, totals[PROFILE_MAX_VALUES];

	/* Of the entry being read. */
	VEC(struct profile_line) lines;
	VEC(struct profile_label) labels;
	VEC(uint32_t) frames;
	uint64_t numbers[NR_FIELDS];
};

typedef void field_fn(struct reader *reader,
		      const struct protobuf_field *field);

#define FAIL(reader, field, ...) \
	protobuf_fail(&(reader)->input, (field)->start, __VA_ARGS__)

static bool within(struct reader *reader, const struct protobuf_field *field,
		   uint64_t count, unsigned int limit, const char *what)
{
	if (count > limit)
		FAIL(reader, field, "more than the limit of %u %s", limit,
		     what);
	return count <= limit;
}

static uint32_t ids_get(const struct ids *ids, uint64_t id)
{
	if (id <= ids->count)
		return ids->dense[id];
	return (uint32_t)map_get_number(&ids->sparse, id);
}

static void define(struct reader *reader, const struct protobuf_field *field,
		   struct ids *ids, uint64_t id, uint32_t index)
{
	if (!id)
		FAIL(reader, field, "a %s has no id", ids->what);
	else if (ids_get(ids, id))
		FAIL(reader, field, "%s %" PRIu64 " is defined twice",
		     ids->what, id);
	else if (id <= ids->count)
		ids->dense[id] = index;
	else
		map_put_number(&ids->sparse, id, index);
}

static uint32_t resolve(struct reader *reader,
			const struct protobuf_field *field,
			const struct ids *ids, uint64_t id)
{
	uint32_t index = ids_get(ids, id);

	if (!index)
		FAIL(reader, field, "%s %" PRIu64 " is not defined", ids->what,
		     id);
	return index;
}

static uint32_t string(struct reader *reader,
		       const struct protobuf_field *field, uint64_t index)
{
	if (index < reader->strings.count)
		return reader->strings.items[index];
	FAIL(reader, field,
	     "string %" PRIu64 " is not defined: is the file truncated?",
	     index);
	return 0;
}

/* Reads the numbers in fields 1 to @last of a message, and skips the rest. */
static const uint64_t *read_numbers(struct reader *reader,
				    const struct protobuf_field *field,
				    unsigned int last)
{
	struct protobuf_cursor message = protobuf_bytes(field);
	struct protobuf_field part;

	memset(reader->numbers, 0, sizeof(reader->numbers));
	while (protobuf_next(&message, &part))
		if (part.number <= last)
			reader->numbers[part.number] = protobuf_number(&part);
	return reader->numbers;
}

/* Some writers give -1 for a line that they do not know. */
static uint32_t line_number(uint64_t number)
{
	return number <= UINT32_MAX ? (uint32_t)number : 0;
}

static void read_strings(struct reader *reader,
			 const struct protobuf_field *field)
{
	struct ids *ids =
		field->number == PPROF_MAPPINGS	 ? &reader->mappings :
		field->number == PPROF_FUNCTIONS ? &reader->functions :
		field->number == PPROF_LOCATIONS ? &reader->locations :
						   NULL;
	struct protobuf_cursor text;

	if (ids)
		within(reader, field, ++ids->count, MAX_ENTRIES,
		       "entries in a table");
	if (field->number != PPROF_STRINGS)
		return;
	text = protobuf_bytes(field);
	if (!reader->strings.count && text.at != text.end)
		FAIL(reader, field, "the first string is not empty");
	vec_push(&reader->strings,
		 profile_intern_name(reader->profile, (const char *)text.at,
				     (size_t)(text.end - text.at)));
	within(reader, field, reader->strings.count, MAX_ENTRIES, "strings");
}

static struct profile_type read_type(struct reader *reader,
				     const struct protobuf_field *field)
{
	const uint64_t *n = read_numbers(reader, field, 2);

	return (struct profile_type){ string(reader, field, n[1]),
				      string(reader, field, n[2]) };
}

static void read_mapping(struct reader *reader,
			 const struct protobuf_field *field)
{
	struct profile *profile = reader->profile;
	const uint64_t *n = read_numbers(reader, field, 10);
	struct profile_mapping mapping = {
		.start = n[2],
		.limit = n[3],
		.file_offset = n[4],
		.file = string(reader, field, n[5]),
		.build_id = string(reader, field, n[6]),
		.has_functions = n[7],
		.has_files = n[8],
		.has_lines = n[9],
		.has_inlines = n[10],
	};
	uint32_t index = profile_add_mapping(profile, &mapping);

	define(reader, field, &reader->mappings, n[1], index);
	if (index == reader->mapping_kinds.count)
		vec_push(&reader->mapping_kinds,
			 profile_mapping_kind(
				 profile_string(profile, mapping.file)));
}

static void read_function(struct reader *reader,
			  const struct protobuf_field *field)
{
	const uint64_t *n = read_numbers(reader, field, 5);
	struct profile_function function = {
		.name = string(reader, field, n[2]),
		.system_name = string(reader, field, n[3]),
		.file = string(reader, field, n[4]),
		.start_line = line_number(n[5])
	};

	define(reader, field, &reader->functions, n[1],
	       profile_add_function(reader->profile, &function));
}

static void read_comments(struct reader *reader,
			  const struct protobuf_field *field)
{
	struct protobuf_cursor list = protobuf_numbers(field);
	uint64_t index;

	while (protobuf_take(&list, &index) &&
	       within(reader, field, reader->profile->comments.count,
		      MAX_ENTRIES, "comments"))
		vec_push(&reader->profile->comments,
			 string(reader, field, index));
}

static void read_tables(struct reader *reader,
			const struct protobuf_field *field)
{
	struct profile *profile = reader->profile;

	switch (field->number) {
	case PPROF_TYPES:
		if (within(reader, field, profile->nr_types + 1,
			   PROFILE_MAX_VALUES, "sample types"))
			profile->types[profile->nr_types++] =
				read_type(reader, field);
		break;
	case PPROF_MAPPINGS:
		read_mapping(reader, field);
		break;
	case PPROF_FUNCTIONS:
		read_function(reader, field);
		break;
	case PPROF_DROP_FRAMES:
		reader->drop_frames =
			string(reader, field, protobuf_number(field));
		break;
	case PPROF_KEEP_FRAMES:
		reader->keep_frames =
			string(reader, field, protobuf_number(field));
		break;
	case PPROF_TIME:
		profile->time_ns = (int64_t)protobuf_number(field);
		break;
	case PPROF_DURATION:
		profile->duration_ns = (int64_t)protobuf_number(field);
		break;
	case PPROF_TIME_STEP:
		if (!field->type)
			profile->time_step_ns = (int64_t)protobuf_number(field);
		break;
	case PPROF_PERIOD_TYPE:
		profile->period_type = read_type(reader, field);
		break;
	case PPROF_PERIOD:
		profile->period = (int64_t)protobuf_number(field);
		break;
	case PPROF_COMMENTS:
		read_comments(reader, field);
		break;
	case PPROF_DEFAULT_TYPE:
		profile->default_type =
			string(reader, field, protobuf_number(field));
		break;
	default:
		break;
	}
}

static void read_line(struct reader *reader, const struct protobuf_field *field)
{
	const uint64_t *n = read_numbers(reader, field, 3);

	vec_push(&reader->lines,
		 { resolve(reader, field, &reader->functions, n[1]),
		   line_number(n[2]), line_number(n[3]) });
	within(reader, field, reader->lines.count, MAX_LINES,
	       "inlined frames at one address");
}

static enum frame_kind location_kind(const struct reader *reader,
				     uint32_t mapping)
{
	const struct profile *profile = reader->profile;
	uint32_t function;

	if (mapping || reader->lines.count != 1)
		return reader->mapping_kinds.items[mapping];
	function = reader->lines.items[0].function;
	return profile_name_kind(profile_string(
		profile, profile->functions.items[function].name));
}

static void read_locations(struct reader *reader,
			   const struct protobuf_field *field)
{
	uint64_t n[4] = { 0 };
	uint32_t mapping = 0;
	struct protobuf_field part;
	struct protobuf_cursor message;

	if (field->number != PPROF_LOCATIONS)
		return;
	reader->lines.count = 0;
	for (message = protobuf_bytes(field); protobuf_next(&message, &part);) {
		if (part.number < 4)
			n[part.number] = protobuf_number(&part);
		else if (part.number == 4)
			read_line(reader, &part);
	}
	if (n[2])
		mapping = resolve(reader, field, &reader->mappings, n[2]);
	define(reader, field, &reader->locations, n[1],
	       profile_add_lines(reader->profile,
				 location_kind(reader, mapping), mapping, n[3],
				 reader->lines.items, reader->lines.count));
	within(reader, field, reader->profile->lines.count, MAX_ENTRIES,
	       "lines");
}

static void read_frames(struct reader *reader,
			const struct protobuf_field *field)
{
	const struct profile_location *locations =
		reader->profile->locations.items;
	struct protobuf_cursor list = protobuf_numbers(field);
	uint64_t id;

	while (reader->frames.count <= MAX_DEPTH && protobuf_take(&list, &id)) {
		uint32_t index = resolve(reader, field, &reader->locations, id);

		vec_push(&reader->frames, index);
		reader->nr_frames += MAX(locations[index].nr_lines, 1);
	}
	within(reader, field, reader->frames.count, MAX_DEPTH,
	       "frames in one stack");
	within(reader, field, reader->nr_frames, PROFILE_MAX_FRAMES, "frames");
}

static void read_label(struct reader *reader,
		       const struct protobuf_field *field)
{
	const uint64_t *n = read_numbers(reader, field, 4);

	vec_push(&reader->labels, { .key = string(reader, field, n[1]),
				    .text = string(reader, field, n[2]),
				    .unit = string(reader, field, n[4]),
				    .number = (int64_t)n[3] });
	within(reader, field, reader->labels.count, MAX_LABELS,
	       "labels on one sample");
}

static void read_values(struct reader *reader,
			const struct protobuf_field *field, int64_t *values,
			size_t *count)
{
	struct protobuf_cursor list = protobuf_numbers(field);
	uint64_t value;

	for (; protobuf_take(&list, &value); ++*count) {
		if (*count >= PROFILE_MAX_VALUES)
			continue;
		values[*count] = (int64_t)value;
		if (!profile_total_fits(&reader->totals[*count],
					values[*count]))
			FAIL(reader, field,
			     "the values add up to more than 2^62");
	}
}

static void read_samples(struct reader *reader,
			 const struct protobuf_field *field)
{
	struct profile *profile = reader->profile;
	int64_t values[PROFILE_MAX_VALUES];
	struct protobuf_field part, times = { 0 };
	struct protobuf_cursor message;
	size_t nr_values = 0;
	uint32_t sample;

	if (field->number != PPROF_SAMPLES)
		return;
	reader->frames.count = reader->labels.count = 0;
	for (message = protobuf_bytes(field); protobuf_next(&message, &part);) {
		if (part.number == 1)
			read_frames(reader, &part);
		else if (part.number == 2)
			read_values(reader, &part, values, &nr_values);
		else if (part.number == 3)
			read_label(reader, &part);
		else if (part.number == PPROF_SAMPLE_TIMES)
			times = part;
	}
	if (nr_values != profile->nr_types)
		FAIL(reader, field,
		     "a sample has %zu values for %u sample types", nr_values,
		     profile->nr_types);
	within(reader, field, profile->samples.count, MAX_ENTRIES,
	       "distinct samples");
	within(reader, field, profile->labels.count, 4 * MAX_ENTRIES, "labels");
	if (reader->input.err)
		return;
	sample = profile_add_sample(profile, reader->frames.items,
				    reader->frames.count, reader->labels.items,
				    reader->labels.count, values);
	if (times.number)
		pprof_times_read(profile, sample, values, &times);
}

static void read_pass(struct reader *reader, field_fn *read)
{
	struct protobuf_input *input = &reader->input;
	struct protobuf_cursor message = { input, input->start, input->end };
	struct protobuf_field field;

	while (protobuf_next(&message, &field))
		read(reader, &field);
}

/* The stacks are true without it, so a failure is only noted. */
static void drop_frames(const struct reader *reader, struct import *import)
{
	struct profile *profile = reader->profile;
	const char *drop = profile_string(profile, reader->drop_frames);
	const char *keep = profile_string(profile, reader->keep_frames);
	struct error *err = WITH_ANALYSIS ?
				    prune_by_name(profile, drop, keep) :
				    error_not_built("obeying it", "ANALYSIS");

	if (err)
		buf_printf(&import->notes, "its drop_frames is ignored: %s\n",
			   err->message);
	error_free(err);
}

struct error *pprof_read(struct import *import, const uint8_t *data,
			 size_t size)
{
	struct profile *profile = import->profile;
	struct reader reader = {
		.input = { data, data + size },
		.profile = profile,
		.mappings = { "mapping" },
		.functions = { "function" },
		.locations = { "location" },
	};
	struct ids *tables[] = { &reader.mappings, &reader.functions,
				 &reader.locations };

	vec_push(&reader.mapping_kinds, FRAME_NATIVE);
	read_pass(&reader, read_strings);
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		tables[i]->dense =
			xcalloc(tables[i]->count + 1, sizeof(uint32_t));
	read_pass(&reader, read_tables);
	if (!profile->nr_types)
		protobuf_fail(&reader.input, data + size,
			      "it ends with no sample types");
	read_pass(&reader, read_locations);
	read_pass(&reader, read_samples);
	if (!reader.input.err && reader.drop_frames)
		drop_frames(&reader, import);

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		free(tables[i]->dense);
		map_free(&tables[i]->sparse);
	}
	vec_free(&reader.strings);
	vec_free(&reader.mapping_kinds);
	vec_free(&reader.lines);
	vec_free(&reader.labels);
	vec_free(&reader.frames);
	return reader.input.err;
}
