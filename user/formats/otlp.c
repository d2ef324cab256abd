// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes OTLP profiles. Its tables start with an empty entry, as the model's do,
 * so those of a subset go out with their indices unchanged.
 */
#include "formats/otlp.h"

#include <inttypes.h>

#include "profile/subset.h"
#include "otlp.pb-c.h"
#include "util/map.h"

struct writer {
	struct subset subset;
	Otlp__Tables tables;
	VEC(Otlp__Attribute *) attributes;
	VEC(Otlp__Stack *) stacks;
	struct map attribute_index, stack_index;
	VEC(void *) blocks; /* all that the messages point to */
};

static void writer_free(struct writer *writer)
{
	subset_free(&writer->subset);
	vec_free(&writer->attributes);
	vec_free(&writer->stacks);
	map_free(&writer->attribute_index);
	map_free(&writer->stack_index);
	vec_for_each(block, &writer->blocks)
		free(*block);
	vec_free(&writer->blocks);
}

static void *new_block(struct writer *writer, size_t count, size_t size)
{
	vec_push(&writer->blocks, xcalloc(MAX(count, 1), size));
	return writer->blocks.items[writer->blocks.count - 1];
}

/* An array of pointers to @count empty messages. */
static void *new_list(struct writer *writer,
		      const ProtobufCMessageDescriptor *kind, size_t count)
{
	char *messages = new_block(writer, count, kind->sizeof_message);
	void **list = new_block(writer, count, sizeof(void *));

	for (size_t i = 0; i < count; i++) {
		list[i] = messages + i * kind->sizeof_message;
		protobuf_c_message_init(kind, list[i]);
	}
	return list;
}

static void *new_message(struct writer *writer,
			 const ProtobufCMessageDescriptor *kind)
{
	void *message = new_block(writer, 1, kind->sizeof_message);

	protobuf_c_message_init(kind, message);
	return message;
}

#define NEW_LIST(writer, kind, count) \
	new_list(writer, &otlp__##kind##__descriptor, count)
#define NEW(writer, kind) new_message(writer, &otlp__##kind##__descriptor)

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

static Otlp__Value *new_value(struct writer *writer, const char *text)
{
	Otlp__Value *value = NEW(writer, value);

	value->text = (char *)text;
	return value;
}

/* @text_id is the same for equal texts under one key. */
static uint32_t add_attribute(struct writer *writer, const char *key,
			      const char *text, uint32_t text_id)
{
	uint32_t key_string = profile_intern(writer->subset.to, key);
	uint64_t both = (uint64_t)key_string << 32 | text_id;
	uintptr_t index = map_get_number(&writer->attribute_index, both);
	Otlp__Attribute *attribute;

	if (index)
		return (uint32_t)index;
	index = writer->attributes.count;
	attribute = NEW(writer, attribute);
	attribute->key = key_string;
	attribute->value = new_value(writer, text);
	vec_push(&writer->attributes, attribute);
	map_put_number(&writer->attribute_index, both, index);
	return (uint32_t)index;
}

static uint32_t *list_of(struct writer *writer, uint32_t only)
{
	uint32_t *list = new_block(writer, 1, sizeof(*list));

	*list = only;
	return list;
}

static bool is_current_stack(const struct map_slot *slot, const void *context)
{
	const struct writer *writer = context;
	const Otlp__Stack *stack = writer->stacks.items[slot->number];

	return stack->n_locations == writer->subset.stack.count &&
	       !memcmp(stack->locations, writer->subset.stack.items,
		       stack->n_locations * sizeof(uint32_t));
}

static uint32_t add_stack(struct writer *writer, uint32_t sample)
{
	struct subset *subset = &writer->subset;
	struct map_slot *slot;
	Otlp__Stack *stack;
	uint64_t hash;
	size_t size;

	subset_stack(subset, sample);
	size = subset->stack.count * sizeof(uint32_t);
	if (!size)
		return 0;
	hash = hash_bytes(subset->stack.items, size, 0);
	slot = map_find(&writer->stack_index, hash, is_current_stack, writer);
	if (slot)
		return (uint32_t)slot->number;
	stack = NEW(writer, stack);
	stack->n_locations = subset->stack.count;
	stack->locations =
		memcpy(new_block(writer, 1, size), subset->stack.items, size);
	map_add(&writer->stack_index, hash)->number = writer->stacks.count;
	vec_push(&writer->stacks, stack);
	return (uint32_t)writer->stacks.count - 1;
}

/*
 * These repeat the resource's. A collector rewrites those into a form that
 * Pyroscope ignores, and only a sample's own then reach it.
 */
static void fill_attributes(struct writer *writer,
			    const struct push_batch *batch, uint32_t index,
			    Otlp__Sample *out)
{
	const struct profile *from = batch->profile;
	const struct profile_sample *sample = &from->samples.items[index];

	out->attributes =
		new_block(writer, sample->nr_labels + 1, sizeof(uint32_t));
	for (uint32_t i = 0; i < sample->nr_labels; i++) {
		const struct profile_label *label =
			&from->labels.items[sample->first_label + i];

		if (!label->text)
			continue;
		out->attributes[out->n_attributes++] = add_attribute(
			writer, conventional(profile_string(from, label->key)),
			profile_string(from, label->text), label->text);
	}
	if (batch->delayed)
		out->attributes[out->n_attributes++] =
			add_attribute(writer, LABEL_DELAYED, "true", 0);
}

static Otlp__Type *new_type(struct writer *writer, const char *name,
			    const char *unit)
{
	Otlp__Type *type = NEW(writer, type);

	type->name = profile_intern(writer->subset.to, name);
	type->unit = profile_intern(writer->subset.to, unit);
	return type;
}

/*
 * Backends know CPU time as a count of periods, and time off the CPU as
 * nanoseconds with no period. Returns what to divide the values by.
 */
static int64_t fill_types(struct writer *writer, Otlp__Profile *out)
{
	const struct profile *from = writer->subset.from;
	struct profile_type type = from->types[profile_default_value(from)];
	const char *name = profile_string(from, type.name);
	const char *unit = profile_string(from, type.unit);

	out->type = new_type(writer, name, unit);
	if (!strcmp(name, "off_cpu"))
		return 1;
	out->period_type = out->type;
	out->period = MAX(from->period, 1);
	if (strcmp(name, "cpu") != 0)
		return 1;
	out->type = new_type(writer, "samples", "count");
	return out->period;
}

static Otlp__Profile *new_profile(struct writer *writer,
				  const struct push_batch *batch)
{
	const struct profile *from = batch->profile;
	int64_t *values = new_block(writer, batch->count, sizeof(*values));
	uint32_t column = profile_default_value(from);
	Otlp__Profile *out = NEW(writer, profile);
	int64_t divisor = fill_types(writer, out);
	/* What rounding leaves over goes to the next sample, to keep the total. */
	int64_t rest = divisor / 2;

	out->time_ns = (uint64_t)batch->time_ns;
	out->duration_ns = (uint64_t)from->duration_ns;
	out->n_samples = batch->count;
	out->samples = NEW_LIST(writer, sample, batch->count);
	for (size_t i = 0; i < batch->count; i++) {
		uint32_t index = batch->samples[i];
		int64_t value =
			from->values
				.items[(size_t)index * from->nr_types + column];

		values[i] = (value + rest) / divisor;
		rest = (value + rest) % divisor;
		out->samples[i]->n_values = 1;
		out->samples[i]->values = &values[i];
		out->samples[i]->stack = add_stack(writer, index);
		fill_attributes(writer, batch, index, out->samples[i]);
	}
	return out;
}

static void fill_source(struct writer *writer, const struct push_batch *batch,
			Otlp__Source *out)
{
	struct series_labels shared;

	push_batch_labels(batch, NULL, &shared);
	out->resource = NEW(writer, resource);
	out->resource->n_pairs = shared.count;
	out->resource->pairs = NEW_LIST(writer, pair, shared.count);
	for (size_t i = 0; i < shared.count; i++) {
		Otlp__Pair *pair = out->resource->pairs[i];

		pair->key = (char *)conventional(shared.keys[i]);
		pair->value = new_value(writer, shared.values[i]);
	}
	out->scoped = NEW(writer, scoped);
	out->scoped->scope = NEW(writer, scope);
	out->scoped->scope->name = "ehprof";
	out->scoped->scope->version = EHPROF_VERSION;
	out->scoped->profile = new_profile(writer, batch);
}

static void fill_mappings(struct writer *writer, const struct profile *profile)
{
	Otlp__Tables *tables = &writer->tables;

	tables->n_mappings = profile->mappings.count;
	tables->mappings = NEW_LIST(writer, mapping, tables->n_mappings);
	for (size_t i = 1; i < tables->n_mappings; i++) {
		const struct profile_mapping *from =
			&profile->mappings.items[i];
		Otlp__Mapping *out = tables->mappings[i];

		out->start = from->start;
		out->limit = from->limit;
		out->file_offset = from->file_offset;
		out->file = from->file;
		if (!from->build_id)
			continue;
		out->n_attributes = 1;
		out->attributes = list_of(
			writer,
			add_attribute(writer, "process.executable.build_id.gnu",
				      profile_string(profile, from->build_id),
				      from->build_id));
	}
}

static void fill_location(struct writer *writer, const struct profile *profile,
			  const struct profile_location *from,
			  Otlp__Location *out)
{
	out->mapping = from->mapping;
	out->address = from->address;
	out->n_lines = from->nr_lines;
	out->lines = NEW_LIST(writer, line, from->nr_lines);
	for (uint32_t i = 0; i < from->nr_lines; i++) {
		const struct profile_line *line =
			&profile->lines.items[from->first_line + i];

		out->lines[i]->function = line->function;
		out->lines[i]->line = line->line;
		out->lines[i]->column = line->column;
	}
	if (from->kind != FRAME_NATIVE && from->kind != FRAME_KERNEL)
		return;
	out->n_attributes = 1;
	out->attributes = list_of(
		writer,
		add_attribute(writer, "profile.frame.type",
			      from->kind == FRAME_KERNEL ? "kernel" : "native",
			      from->kind));
}

static void fill_code(struct writer *writer, const struct profile *profile)
{
	Otlp__Tables *tables = &writer->tables;

	tables->n_locations = profile->locations.count;
	tables->locations = NEW_LIST(writer, location, tables->n_locations);
	for (size_t i = 1; i < tables->n_locations; i++)
		fill_location(writer, profile, &profile->locations.items[i],
			      tables->locations[i]);
	tables->n_functions = profile->functions.count;
	tables->functions = NEW_LIST(writer, function, tables->n_functions);
	for (size_t i = 1; i < tables->n_functions; i++) {
		const struct profile_function *from =
			&profile->functions.items[i];

		tables->functions[i]->name = from->name;
		tables->functions[i]->system_name = from->system_name;
		tables->functions[i]->file = from->file;
		tables->functions[i]->start_line = from->start_line;
	}
}

static void fill_tables(struct writer *writer)
{
	static uint8_t zeros[16];
	const struct profile *profile = writer->subset.to;
	Otlp__Tables *tables = &writer->tables;

	fill_mappings(writer, profile);
	fill_code(writer, profile);
	tables->n_links = 1;
	tables->links = NEW_LIST(writer, link, 1);
	tables->links[0]->trace = (ProtobufCBinaryData){ 16, zeros };
	tables->links[0]->span = (ProtobufCBinaryData){ 8, zeros };
	tables->n_attributes = writer->attributes.count;
	tables->attributes = writer->attributes.items;
	tables->n_stacks = writer->stacks.count;
	tables->stacks = writer->stacks.items;
	/* Last, since the others add strings. */
	tables->n_strings = profile_nr_strings(profile);
	tables->strings = new_block(writer, tables->n_strings, sizeof(char *));
	for (uint32_t i = 0; i < tables->n_strings; i++)
		tables->strings[i] = (char *)profile_string(profile, i);
}

void otlp_write(const struct push_batch *batch, struct buf *body,
		struct buf *query)
{
	CLEANUP(writer_free)
	struct writer writer = {
		.subset = { .from = batch->profile,
			    .max_depth = batch->max_depth,
			    .name_all = true },
		.tables = OTLP__TABLES__INIT,
	};
	Otlp__Request request = OTLP__REQUEST__INIT;
	void *room;

	subset_start(&writer.subset);
	vec_push(&writer.attributes, NEW(&writer, attribute));
	vec_push(&writer.stacks, NEW(&writer, stack));
	request.n_sources = 1;
	request.sources = NEW_LIST(&writer, source, 1);
	fill_source(&writer, batch, request.sources[0]);
	fill_tables(&writer);
	request.tables = &writer.tables;
	room = buf_reserve(body, otlp__request__get_packed_size(&request));
	buf_commit(body, otlp__request__pack(&request, room));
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
