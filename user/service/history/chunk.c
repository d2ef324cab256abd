// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A chunk is a list of samples, each a run of varints:
 *
 *   its thread's id
 *   for each location, from the root, that was not guessed: twice its id, plus 1
 *       if a count follows of those guessed before it. The id 0 ends the stack.
 *   twice its count of times, plus 1 if it has values beside them
 *   for each time: 4 x the milliseconds from the chunk's time before it, plus 2 if
 *       it is earlier, plus 1 if values follow, as they differ from that one's
 *   the values beside them
 *
 * The guess is that a location calls what it called last. That takes the place of
 * zlib, which would add half to the service's CPU time.
 */
#include "service/history/chunk.h"

#include "formats/protobuf_packer.h"
#include "profile/sample_times.h"
#include "profile/thin.h"
#include "util/clock.h"

struct packer {
	struct record_table *table;
	const struct profile *profile;
	/* From the profile's indices to ids, or 0 until they are needed. */
	uint32_t *strings, *mappings, *functions, *locations;
	struct buf out, body;
	struct chunk_time last;
	uint32_t guesses[CHUNK_NR_GUESSES];
};

static uint32_t string_id(struct packer *self, uint32_t index)
{
	const struct sized_text *string =
		&self->profile->strings.entries.items[index];

	if (index && !self->strings[index])
		self->strings[index] =
			record_table_add(self->table, RECORD_STRING, 0,
					 string->text, string->size);
	return self->strings[index];
}

static uint32_t add_fields(struct packer *self, enum record_kind kind,
			   size_t nr_ids, const uint64_t *fields, size_t count)
{
	char body[6 * PACK_MAX_FIELD_BYTES], *at = body;

	for (size_t i = 0; i < count; i++)
		at = pack_varint_at(at, fields[i]);
	return record_table_add(self->table, kind, nr_ids, body,
				(size_t)(at - body));
}

static uint32_t mapping_id(struct packer *self, uint32_t index)
{
	const struct profile_mapping *at =
		&self->profile->mappings.items[index];

	if (index && !self->mappings[index]) {
		const uint64_t fields[] = {
			string_id(self, at->file),
			string_id(self, at->build_id),
			at->start,
			at->limit,
			at->file_offset,
			(uint64_t)(at->has_functions | at->has_files << 1 |
				   at->has_lines << 2 | at->has_inlines << 3),
		};

		self->mappings[index] = add_fields(self, RECORD_MAPPING, 2,
						   fields, ARRAY_SIZE(fields));
	}
	return self->mappings[index];
}

static uint32_t function_id(struct packer *self, uint32_t index)
{
	const struct profile_function *at =
		&self->profile->functions.items[index];

	if (!self->functions[index]) {
		const uint64_t fields[] = { string_id(self, at->name),
					    string_id(self, at->system_name),
					    string_id(self, at->file),
					    at->start_line };

		self->functions[index] = add_fields(self, RECORD_FUNCTION, 3,
						    fields, ARRAY_SIZE(fields));
	}
	return self->functions[index];
}

static uint32_t add_body(struct packer *self, enum record_kind kind,
			 size_t nr_ids)
{
	size_t size = self->body.size;

	self->body.size = 0;
	return record_table_add(self->table, kind, nr_ids, self->body.data,
				size);
}

static uint32_t add_location(struct packer *self, uint32_t index)
{
	const struct profile *profile = self->profile;
	const struct profile_location *location =
		&profile->locations.items[index];
	char *at = pack_room(&self->body, (2 + 3 * (size_t)location->nr_lines) *
						  PACK_MAX_FIELD_BYTES);

	at = pack_varint_at(at, mapping_id(self, location->mapping));
	for_each_line(line, profile, location)
		at = pack_varint_at(at, function_id(self, line->function));
	at = pack_varint_at(at, location->address);
	for_each_line(line, profile, location)
		at = pack_varint_at(pack_varint_at(at, line->line),
				    line->column);
	self->body.size = (size_t)(at - self->body.data);
	return add_body(self, RECORD_LOCATION, 1 + location->nr_lines);
}

static bool is_hidden(const struct profile *profile,
		      const struct profile_label *label)
{
	const char *key = profile_string(profile, label->key);

	return key[0] == '_' && key[1] == '_';
}

/* It is two records, as many short processes differ only in their numbers. */
static uint32_t thread_id(struct packer *self,
			  const struct profile_sample *sample)
{
	const struct profile *profile = self->profile;
	size_t nr_ids = 0;
	uint32_t labels;

	for_each_label(label, profile, sample) {
		if (is_hidden(profile, label))
			continue;
		pack_varint(&self->body, string_id(self, label->key));
		pack_varint(&self->body, string_id(self, label->text));
		pack_varint(&self->body, string_id(self, label->unit));
		nr_ids += 3;
	}
	labels = add_body(self, RECORD_LABELS, nr_ids);
	pack_varint(&self->body, labels);
	for_each_label(label, profile, sample)
		if (!label->text && !is_hidden(profile, label))
			pack_varint(&self->body, (uint64_t)label->number);
	return add_body(self, RECORD_THREAD, 1);
}

static char *pack_step(char *at, uint32_t id, uint32_t nr_guessed)
{
	at = pack_varint_at(at, id << 1 | (nr_guessed != 0));
	return nr_guessed ? pack_varint_at(at, nr_guessed) : at;
}

static void pack_stack(struct packer *self, const struct profile_sample *sample)
{
	const uint32_t *frames = profile_frames(self->profile, sample);
	uint32_t caller = thread_id(self, sample), nr_guessed = 0;
	char *at = pack_room(&self->out, (2 + (size_t)sample->nr_frames) *
						 PACK_MAX_FIELD_BYTES);

	at = pack_varint_at(at, caller);
	for (uint32_t i = sample->nr_frames; i--;) {
		uint32_t *guess = &self->guesses[caller % CHUNK_NR_GUESSES];
		uint32_t *id = &self->locations[frames[i]];

		if (!*id)
			*id = add_location(self, frames[i]);
		if (*guess == *id) {
			nr_guessed++;
		} else {
			at = pack_step(at, *id, nr_guessed);
			nr_guessed = 0;
		}
		caller = *guess = *id;
	}
	self->out.size =
		(size_t)(pack_step(at, 0, nr_guessed) - self->out.data);
}

static void pack_values(struct buf *out, const int64_t *values)
{
	for (size_t i = 0; i < EVENT_NR_VALUES; i++)
		pack_varint(out, (uint64_t)values[i]);
}

static void pack_time(struct packer *self, const struct profile_time *time)
{
	const int64_t *values = profile_time_values(self->profile, time);
	struct chunk_time *last = &self->last;
	int64_t distance =
		time->offset_ns / (int64_t)NS_PER_MS - last->offset_ms;
	bool differs = memcmp(values, last->values, sizeof(last->values)) != 0;

	pack_varint(&self->out, (uint64_t)llabs(distance) << 2 |
					(uint64_t)(distance < 0) << 1 |
					differs);
	if (differs)
		pack_values(&self->out, values);
	last->offset_ms += distance;
	memcpy(last->values, values, sizeof(last->values));
}

static void pack_times(struct packer *self, uint32_t index)
{
	const struct profile *profile = self->profile;
	const struct profile_sample *sample = &profile->samples.items[index];
	int64_t untimed[EVENT_NR_VALUES];
	bool has_rest = false;
	size_t count = 0;

	for_each_time(time, profile, sample) count++;
	for (uint32_t i = 0; i < EVENT_NR_VALUES; i++) {
		untimed[i] = profile_value(profile, index, i);
		for_each_time(time, profile, sample)
			untimed[i] -= profile_time_values(profile, time)[i];
		has_rest |= untimed[i] != 0;
	}
	pack_varint(&self->out, count << 1 | has_rest);
	for_each_time(time, profile, sample) pack_time(self, time);
	if (has_rest)
		pack_values(&self->out, untimed);
}

struct chunk *chunk_pack(struct record_table *table,
			 const struct profile *profile)
{
	AUTO_FREE uint32_t *ids = xcalloc(
		profile_nr_strings(profile) + profile->mappings.count +
			profile->functions.count + profile->locations.count,
		sizeof(*ids));
	AUTO_FREE struct packer *self = xcalloc(1, sizeof(*self));
	struct chunk *chunk;

	self->table = table;
	self->profile = profile;
	self->strings = ids;
	self->mappings = self->strings + profile_nr_strings(profile);
	self->functions = self->mappings + profile->mappings.count;
	self->locations = self->functions + profile->functions.count;
	buf_reserve(&self->body, 1);
	buf_reserve(&self->out, 1);
	for (uint32_t i = 0;
	     profile->nr_types == EVENT_NR_VALUES && i < profile->samples.count;
	     i++) {
		pack_stack(self, &profile->samples.items[i]);
		pack_times(self, i);
	}
	chunk = xmalloc(sizeof(*chunk) + self->out.size);
	*chunk = (struct chunk){
		.start_ns = profile->time_ns,
		.duration_ns = profile->duration_ns,
		.size = (uint32_t)self->out.size,
		.nr_parts = (uint32_t)profile_nr_parts(profile),
		.has_joined_times = profile->time_step_ns >
				    PROFILE_FINEST_STEP_NS,
	};
	memcpy(chunk->bytes, self->out.data, self->out.size);
	buf_free(&self->out);
	buf_free(&self->body);
	return chunk;
}

void chunk_reader_start(struct chunk_reader *reader, const struct chunk *chunk)
{
	reader->at = chunk->bytes;
	reader->end = chunk->bytes + chunk->size;
	memset(&reader->last, 0, sizeof(reader->last));
	if (chunk->size)
		memset(reader->guesses, 0, sizeof(reader->guesses));
}

static void read_stack(struct chunk_reader *reader)
{
	uint32_t caller = reader->thread;

	reader->locations.count = 0;
	for (;;) {
		uint32_t step = (uint32_t)unpack_varint(&reader->at);
		uint64_t nr_guessed = step & 1 ? unpack_varint(&reader->at) : 0;

		while (nr_guessed--) {
			caller = reader->guesses[caller % CHUNK_NR_GUESSES];
			vec_push(&reader->locations, caller);
		}
		if (step < 2)
			return;
		caller = reader->guesses[caller % CHUNK_NR_GUESSES] = step >> 1;
		vec_push(&reader->locations, caller);
	}
}

static void read_values(struct chunk_reader *reader, int64_t *values)
{
	for (size_t i = 0; i < EVENT_NR_VALUES; i++)
		values[i] = (int64_t)unpack_varint(&reader->at);
}

bool chunk_reader_next(struct chunk_reader *reader)
{
	uint64_t counts;

	if (reader->at == reader->end)
		return false;
	reader->thread = (uint32_t)unpack_varint(&reader->at);
	read_stack(reader);
	counts = unpack_varint(&reader->at);
	for (reader->times.count = 0; reader->times.count < counts >> 1;) {
		uint64_t head = unpack_varint(&reader->at);
		int64_t distance = (int64_t)(head >> 2);

		reader->last.offset_ms += head & 2 ? -distance : distance;
		if (head & 1)
			read_values(reader, reader->last.values);
		vec_push(&reader->times, reader->last);
	}
	memset(reader->untimed, 0, sizeof(reader->untimed));
	if (counts & 1)
		read_values(reader, reader->untimed);
	return true;
}

void chunk_reader_free(struct chunk_reader *reader)
{
	vec_free(&reader->locations);
	vec_free(&reader->times);
}
