// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes OTLP profiles. Its tables start with an empty entry, as the model's do,
 * so those of a subset go out with their indices unchanged. The field numbers
 * are those of otlp.proto.
 */
#include "formats/push_batch.h"

#include <endian.h>
#include <inttypes.h>

#include "backend/event_types.h"
#include "formats/protobuf_packer.h"
#include "profile/events.h"
#include "profile/heap_values.h"
#include "profile/sample_times.h"
#include "profile/subset.h"
#include "profile/units.h"
#include "otlp.pb-c.h"
#include "util/map.h"

enum table {
	MAPPINGS = 1,
	LOCATIONS,
	FUNCTIONS,
	LINKS,
	STRINGS,
	ATTRIBUTES,
	STACKS,
};

struct writer {
	const struct push_batch *batch;
	struct buf *out;
	struct subset subset; /* its samples are the distinct stacks */
	struct buf attributes; /* the table, packed */
	struct map attribute_index;

	const char *family; /* from family_of() */
	uint32_t value; /* the one of the profile's that is sent */
	int64_t divisor;
	int64_t rest; /* of rounding; it goes to the next sample, to keep the total */
	size_t times_per_sample;
	/* Of the profile's sample that is being written. */
	uint32_t stack;
	VEC(uint32_t) sample_attributes;
};

/* OpenTelemetry's conventions have their own names for some labels. */
static const char *conventional(const char *key)
{
	static const char *const names[][2] = {
		{ LABEL_SERVICE, "service.name" },
		{ LABEL_HOSTNAME, "host.name" },
		{ LABEL_CONTAINER, "container.id" },
		{ LABEL_EXECUTABLE, "process.executable.name" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp(key, names[i][0]))
			return names[i][1];
	return key;
}

/*
 * Pyroscope's name for a heap or mutex profile, under which Grafana looks for it, or
 * NULL. By this route Pyroscope takes the period's type for the name. Only if there
 * is no period does it take a sample's __name__.
 */
static const char *family_of(const struct profile *profile)
{
	struct view view = view_of(profile);

	if (!profile_is_heap(profile) &&
	    strcmp(profile_event(profile), "mutex") != 0)
		return NULL;
	return event_type_pyroscope_name(view_type(&view));
}

/* Ends a Pair or an Attribute with its Value. */
static void end_with_value(struct buf *out, size_t start, const char *text)
{
	size_t value = pack_begin(out, 2);

	pack_text(out, 1, text);
	pack_end(out, value);
	pack_end(out, start);
}

/* @text_id is the same for equal texts under one key. */
static uint32_t add_attribute(struct writer *writer, const char *key,
			      const char *text, uint32_t text_id)
{
	uint32_t key_string = profile_intern(writer->subset.to, key);
	uint64_t both = (uint64_t)key_string << 32 | text_id;
	struct map *index = &writer->attribute_index;
	struct buf *table = &writer->attributes;

	if (!map_get_number(index, both)) {
		end_with_value(table, PACK_BEGIN(table, ATTRIBUTES, key_string),
			       text);
		map_put_number(index, both, index->count + 1);
	}
	return (uint32_t)map_get_number(index, both);
}

/* For a list that holds one number. */
static void pack_only(struct buf *out, unsigned int field, uint64_t number)
{
	size_t start = pack_begin(out, field);

	pack_varint(out, number);
	pack_end(out, start);
}

static uint32_t add_stack(struct subset *subset, uint32_t sample)
{
	static const int64_t zeros[PROFILE_MAX_VALUES];

	subset_stack(subset, sample);
	if (!subset->stack.count)
		return 0;
	return 1 + profile_add_sample(subset->to, subset->stack.items,
				      subset->stack.count, NULL, 0, zeros);
}

static void pack_fixed64(struct buf *out, int64_t number)
{
	uint64_t bytes = htole64((uint64_t)number);

	buf_add(out, &bytes, sizeof(bytes));
}

/* @time is NULL if it is not known. */
static void add_sample(struct writer *writer, int64_t value,
		       const struct profile_time *time)
{
	const struct push_batch *batch = writer->batch;
	struct buf *out = writer->out;
	size_t start = PACK_BEGIN(out, 2, writer->stack);

	pack_list(out, 2, writer->sample_attributes.items,
		  writer->sample_attributes.count);
	writer->rest += value;
	pack_only(out, 4, (uint64_t)(writer->rest / writer->divisor));
	writer->rest %= writer->divisor;
	if (time) {
		int64_t last_ns = batch->profile->duration_ns - 1;
		size_t list = pack_begin(out, 5);

		pack_fixed64(out,
			     batch->start_ns +
				     MAX(MIN(time->offset_ns, last_ns), 0));
		pack_end(out, list);
	}
	pack_end(out, start);
}

/*
 * They repeat the resource's. A collector rewrites those into a form that
 * Pyroscope ignores, and only a sample's own then reach it.
 */
static void find_attributes(struct writer *writer,
			    const struct profile_sample *sample)
{
	const struct profile *from = writer->batch->profile;

	writer->sample_attributes.count = 0;
	for_each_label(label, from, sample) {
		const char *key = profile_string(from, label->key);
		const char *text = profile_string(from, label->text);

		if (label->text)
			vec_push(&writer->sample_attributes,
				 add_attribute(writer, conventional(key), text,
					       label->text));
	}
	if (writer->batch->delayed)
		vec_push(&writer->sample_attributes,
			 add_attribute(writer, LABEL_DELAYED, "true", 0));
	if (writer->family)
		vec_push(&writer->sample_attributes,
			 add_attribute(writer, "__name__", writer->family, 0));
}

/* Each time is a sample of its own, as Pyroscope refuses one with two values. */
static void add_samples(struct writer *writer, uint32_t index)
{
	const struct profile *from = writer->batch->profile;
	const struct profile_sample *sample = &from->samples.items[index];
	int64_t untimed = profile_value(from, index, writer->value), sum = 0;
	const struct profile_time *first = NULL;
	size_t count = 0;

	if (!untimed && profile_is_heap(from))
		return;
	writer->stack = add_stack(&writer->subset, index);
	find_attributes(writer, sample);
	for_each_time(time, from, sample)
	{
		first = first ?: time;
		sum += profile_time_values(from, time)[writer->value];
		if (++count % writer->times_per_sample && time->next)
			continue;
		add_sample(writer, sum, TAKE(first));
		untimed -= sum;
		sum = 0;
	}
	if (untimed || !count)
		add_sample(writer, untimed, NULL);
}

static size_t count_times(const struct push_batch *batch)
{
	const struct profile *from = batch->profile;
	size_t count = 0;

	for (size_t i = 0; i < batch->count; i++)
		for_each_time(time, from,
			      &from->samples.items[batch->samples[i]]) count++;
	return count;
}

static void add_type(struct writer *writer, unsigned int field,
		     const char *name, const char *unit)
{
	uint32_t string = profile_intern(writer->subset.to, name);

	PACK_MESSAGE(writer->out, field, string,
		     profile_intern(writer->subset.to, unit));
}

/*
 * Backends know CPU time as a count of periods, and time off the CPU as
 * nanoseconds with no period.
 */
static void add_profile(struct writer *writer, uint32_t value, struct buf *out)
{
	const struct push_batch *batch = writer->batch;
	const struct profile *from = batch->profile;
	struct view view = { from, value };
	const char *name = view_type(&view), *unit = view_unit(&view);
	bool is_cpu = !strcmp(name, "cpu");
	int64_t period = MAX(from->period, 1);
	size_t start = pack_begin(out, 2);

	writer->value = view.value;
	writer->divisor = is_cpu ? period : 1;
	writer->rest = writer->divisor / 2;
	writer->times_per_sample =
		count_times(batch) / MAX(batch->max_times, 1) + 1;
	add_type(writer, 1, is_cpu ? "samples" : name, is_cpu ? "count" : unit);
	for (size_t i = 0; i < batch->count; i++)
		add_samples(writer, batch->samples[i]);
	pack_varint(out, 3 << 3 | 1); /* a fixed64 */
	pack_fixed64(out, batch->time_ns);
	pack_number(out, 4, (uint64_t)from->duration_ns);
	if (profile_is_heap(from)) {
		add_type(writer, 5, "space", "bytes");
	} else if (writer->family) {
		add_type(writer, 5, "contentions", "count");
	} else if (strcmp(name, "off_cpu") != 0) {
		add_type(writer, 5, name, unit);
		pack_number(out, 6, (uint64_t)period);
	}
	pack_end(out, start);
}

static void add_source(struct writer *writer, struct buf *out)
{
	size_t source = pack_begin(out, 1), resource = pack_begin(out, 1);
	const struct profile *from = writer->batch->profile;
	struct series_labels shared;
	size_t scoped, scope;

	push_batch_labels(writer->batch, NULL, &shared);
	for (size_t i = 0; i < shared.count; i++) {
		size_t pair = pack_begin(out, 1);

		pack_text(out, 1, conventional(shared.keys[i]));
		end_with_value(out, pair, shared.values[i]);
	}
	pack_end(out, resource);
	scoped = pack_begin(out, 2);
	scope = pack_begin(out, 1);
	pack_text(out, 1, "ehprof");
	pack_text(out, 2, EHPROF_VERSION);
	pack_end(out, scope);
	/* A profile has one type there. */
	for (uint32_t i = 0; i < from->nr_types; i++)
		if (writer->family || i == profile_default_value(from))
			add_profile(writer, i, out);
	pack_end(out, scoped);
	pack_end(out, source);
}

static void add_code(struct writer *writer, struct buf *out)
{
	const struct profile *profile = writer->subset.to;

	vec_for_each(at, &profile->mappings) {
		size_t start = PACK_BEGIN(out, MAPPINGS, at->start, at->limit,
					  at->file_offset, at->file);
		const char *key = "process.executable.build_id.gnu";
		const char *id = profile_string(profile, at->build_id);

		if (at->build_id)
			pack_only(out, 5,
				  add_attribute(writer, key, id, at->build_id));
		pack_end(out, start);
	}
	vec_for_each(at, &profile->locations) {
		size_t start =
			PACK_BEGIN(out, LOCATIONS, at->mapping, at->address);
		const char *type = at->kind == FRAME_KERNEL ? "kernel" :
				   at->kind == FRAME_NATIVE ? "native" :
							      NULL;

		for_each_line(line, profile, at)
			PACK_MESSAGE(out, 3, line->function, line->line,
				     line->column);
		if (type && at != profile->locations.items)
			pack_only(out, 4,
				  add_attribute(writer, "profile.frame.type",
						type, at->kind));
		pack_end(out, start);
	}
	vec_for_each(at, &profile->functions)
		PACK_MESSAGE(out, FUNCTIONS, at->name, at->system_name,
			     at->file, at->start_line);
}

static void add_tables(struct writer *writer, struct buf *out)
{
	/* A Link whose trace is 16 zero bytes, and whose span is 8. */
	static const char no_link[] = { 1 << 3 | 2, 16, [18] = 2 << 3 | 2,
					8, [27] = 0 };
	const struct profile *profile = writer->subset.to;
	size_t tables = pack_begin(out, 2), start;

	add_code(writer, out);
	start = pack_begin(out, LINKS);
	buf_add(out, no_link, sizeof(no_link));
	pack_end(out, start);
	/* After the others, since they add strings. */
	for (uint32_t i = 0; i < profile_nr_strings(profile); i++)
		pack_text(out, STRINGS, profile_string(profile, i));
	PACK_MESSAGE(out, ATTRIBUTES, 0);
	buf_add(out, writer->attributes.data, writer->attributes.size);
	PACK_MESSAGE(out, STACKS, 0);
	vec_for_each(stack, &profile->samples) {
		start = pack_begin(out, STACKS);
		pack_list(out, 1, profile_frames(profile, stack),
			  stack->nr_frames);
		pack_end(out, start);
	}
	pack_end(out, tables);
}

void otlp_write(const struct push_batch *batch, struct buf *body,
		struct buf *query)
{
	struct writer writer = {
		.batch = batch,
		.out = body,
		.family = family_of(batch->profile),
		.subset = { .from = batch->profile,
			    .max_depth = batch->max_depth,
			    .name_all = true },
	};

	subset_start(&writer.subset);
	add_source(&writer, body);
	add_tables(&writer, body);
	subset_free(&writer.subset);
	buf_free(&writer.attributes);
	map_free(&writer.attribute_index);
	vec_free(&writer.sample_attributes);
}

char *otlp_rejection(const struct buf *answer)
{
	Otlp__Response *response = otlp__response__unpack(
		NULL, answer->size, (const uint8_t *)buf_text(answer));
	char *text = NULL;

	if (!response)
		return NULL;
	if (response->rejection && response->rejection->count > 0)
		text = xasprintf("%" PRId64 " rejected: %s",
				 response->rejection->count,
				 response->rejection->reason);
	otlp__response__free_unpacked(response, NULL);
	return text;
}
