// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes pprof, with the numbers of pprof.proto. Each entry is packed directly,
 * so neither the whole nor a part is ever built a second time in memory.
 */
#include "formats/pprof_part.h"

#include "formats/format_writers.h"
#include "formats/pprof_times.h"
#include "formats/protobuf.h"
#include "formats/protobuf_packer.h"
#include "profile/subset.h"
#include "util/gzip.h"

/*
 * A part can need entries that the profile lacks. The index just past its locations
 * stands for the marker of a cut stack. Past its functions and its strings, a
 * location's index is added to stand for the name that the location is given.
 */
struct writer {
	const struct profile *profile;
	const struct pprof_part *part;
	struct pprof_ids *ids; /* NULL for the whole, whose ids are its indices */
	struct buf *out;
};

static inline uint32_t new_id(struct id_table *table, size_t index)
{
	vec_push(&table->indices, (uint32_t)index);
	return (uint32_t)table->indices.count;
}

static inline uint32_t id_in(struct id_table *table, uint32_t index)
{
	if (index && !table->ids[index])
		table->ids[index] = new_id(table, index);
	return table->ids[index];
}

#define ID(writer, table, index) \
	((writer)->ids ? id_in(&(writer)->ids->table, index) : (index))
#define INDEX(writer, table, id) \
	((writer)->ids ? (writer)->ids->table.indices.items[(id)-1] : (id))
#define LAST_ID(writer, table, whole) \
	((writer)->ids ? (writer)->ids->table.indices.count : (whole)-1)

static void add_type(const struct writer *self, unsigned int field,
		     const struct profile_type *type)
{
	uint32_t name = ID(self, strings, type->name);

	PACK_MESSAGE(self->out, field, name, ID(self, strings, type->unit));
}

static void add_header(const struct writer *self, int64_t time_ns)
{
	const struct profile *profile = self->profile;
	struct buf *out = self->out;

	for (uint32_t i = 0; i < profile->nr_types; i++)
		add_type(self, PPROF_TYPES, &profile->types[i]);
	pack_number(out, PPROF_TIME, (uint64_t)time_ns);
	pack_number(out, PPROF_DURATION, (uint64_t)profile->duration_ns);
	add_type(self, PPROF_PERIOD_TYPE, &profile->period_type);
	pack_number(out, PPROF_PERIOD, (uint64_t)profile->period);
	if (!self->part) {
		pack_list(out, PPROF_COMMENTS, profile->comments.items,
			  profile->comments.count);
		pack_number(out, PPROF_TIME_STEP,
			    (uint64_t)profile->time_step_ns);
	}
	pack_number(out, PPROF_DEFAULT_TYPE,
		    ID(self, strings, profile->default_type));
}

static void add_stack(const struct writer *self,
		      const struct profile_sample *sample)
{
	const uint32_t *frames = profile_frames(self->profile, sample);
	uint32_t most = self->part ? self->part->max_depth : 0;
	bool too_deep = most && sample->nr_frames > most;
	uint32_t depth = too_deep ? most - 1 : sample->nr_frames;
	struct pprof_ids *ids = self->ids;

	if (!ids) {
		pack_list(self->out, 1, frames, depth);
		return;
	}
	ids->stack.count = 0;
	vec_reserve(&ids->stack, depth + 1);
	for (uint32_t i = 0; i < depth; i++)
		ids->stack.items[i] = id_in(&ids->locations, frames[i]);
	if (too_deep)
		ids->stack.items[depth] =
			id_in(&ids->locations,
			      (uint32_t)self->profile->locations.count);
	pack_list(self->out, 1, ids->stack.items, depth + too_deep);
}

static bool is_omitted(const struct pprof_part *part, uint32_t key)
{
	for (size_t i = 0; part && i < part->nr_omitted; i++)
		if (part->omitted[i] == key)
			return true;
	return false;
}

static void add_sample(const struct writer *self, size_t index)
{
	const struct profile *profile = self->profile;
	const struct profile_sample *sample = &profile->samples.items[index];
	struct buf *out = self->out;
	size_t start = pack_begin(out, PPROF_SAMPLES), list;

	add_stack(self, sample);
	list = pack_begin(out, 2);
	for (uint32_t i = 0; i < profile->nr_types; i++)
		pack_varint(out, (uint64_t)profile_value(profile, index, i));
	pack_end(out, list);
	for_each_label(label, profile, sample) {
		uint32_t key, text;

		if (is_omitted(self->part, label->key))
			continue;
		key = ID(self, strings, label->key);
		text = ID(self, strings, label->text);
		PACK_MESSAGE(out, 3, key, text, (uint64_t)label->number,
			     ID(self, strings, label->unit));
	}
	if (!self->part)
		pprof_times_write(profile, index, out);
	pack_end(out, start);
}

static void add_location(const struct writer *self, size_t id, size_t index)
{
	static const struct profile_location marker;
	const struct profile *profile = self->profile;
	const struct profile_location *at =
		index < profile->locations.count ?
			&profile->locations.items[index] :
			&marker;
	struct buf *out = self->out;
	size_t start = PACK_BEGIN(out, PPROF_LOCATIONS, id,
				  ID(self, mappings, at->mapping), at->address);

	for_each_line(line, profile, at)
		PACK_MESSAGE(out, 4, ID(self, functions, line->function),
			     line->line, line->column);
	if (!at->nr_lines && self->ids)
		PACK_MESSAGE(out, 4,
			     new_id(&self->ids->functions,
				    profile->functions.count + index));
	pack_end(out, start);
}

static void add_mapping(const struct writer *self, size_t id, size_t index)
{
	const struct profile_mapping *at =
		&self->profile->mappings.items[index];
	uint32_t file = ID(self, strings, at->file);

	PACK_MESSAGE(self->out, PPROF_MAPPINGS, id, at->start, at->limit,
		     at->file_offset, file, ID(self, strings, at->build_id),
		     at->has_functions, at->has_files, at->has_lines,
		     at->has_inlines);
}

static void add_function(const struct writer *self, size_t id, size_t index)
{
	const struct profile *profile = self->profile;
	const struct profile_function *at;
	uint32_t name, system_name;

	if (self->ids && index >= profile->functions.count) {
		PACK_MESSAGE(self->out, PPROF_FUNCTIONS, id,
			     new_id(&self->ids->strings,
				    profile_nr_strings(profile) + index -
					    profile->functions.count));
		return;
	}
	at = &profile->functions.items[index];
	name = ID(self, strings, at->name);
	system_name = ID(self, strings, at->system_name);
	PACK_MESSAGE(self->out, PPROF_FUNCTIONS, id, name, system_name,
		     ID(self, strings, at->file), at->start_line);
}

static void add_string(const struct writer *self, size_t index)
{
	const struct profile *profile = self->profile;
	size_t count = profile->strings.entries.count;
	char name[PROFILE_UNNAMED_SIZE];

	if (index < count)
		pack_bytes(self->out, PPROF_STRINGS,
			   profile->strings.entries.items[index].text,
			   profile->strings.entries.items[index].size);
	else if (index - count == profile->locations.count)
		pack_text(self->out, PPROF_STRINGS, MARKER_TOO_DEEP);
	else
		pack_text(self->out, PPROF_STRINGS,
			  profile_unnamed(profile, (uint32_t)(index - count),
					  name));
}

/* Each table is written after all that refer to it, and so give it its ids. */
static void add_tables(const struct writer *self)
{
	const struct profile *profile = self->profile;
	size_t last = LAST_ID(self, locations, profile->locations.count);

	for (size_t id = 1; id <= last; id++)
		add_location(self, id, INDEX(self, locations, id));
	last = LAST_ID(self, mappings, profile->mappings.count);
	for (size_t id = 1; id <= last; id++)
		add_mapping(self, id, INDEX(self, mappings, id));
	last = LAST_ID(self, functions, profile->functions.count);
	for (size_t id = 1; id <= last; id++)
		add_function(self, id, INDEX(self, functions, id));
	last = LAST_ID(self, strings, profile_nr_strings(profile));
	for (size_t id = 0; id <= last; id++)
		add_string(self, id ? INDEX(self, strings, id) : 0);
}

/* After the first part, this takes time only for what the last one used. */
static void clear_table(struct id_table *table, size_t count)
{
	if (!table->ids)
		table->ids = xcalloc(count, sizeof(*table->ids));
	vec_for_each(index, &table->indices)
		if (*index < count)
			table->ids[*index] = 0;
	table->indices.count = 0;
}

void pprof_write_part(const struct profile *profile,
		      const struct pprof_part *part, struct pprof_ids *ids,
		      struct buf *out)
{
	const struct writer self = { profile, part, ids, out };

	clear_table(&ids->locations, profile->locations.count + 1);
	clear_table(&ids->mappings, profile->mappings.count);
	clear_table(&ids->functions, profile->functions.count);
	clear_table(&ids->strings, profile_nr_strings(profile));
	add_header(&self, part->time_ns);
	for (size_t i = 0; i < part->nr_samples; i++)
		add_sample(&self, part->samples[i]);
	add_tables(&self);
}

void pprof_ids_free(struct pprof_ids *ids)
{
	struct id_table *tables[] = { &ids->locations, &ids->mappings,
				      &ids->functions, &ids->strings };

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		free(TAKE(tables[i]->ids));
		vec_free(&tables[i]->indices);
	}
	vec_free(&ids->stack);
}

struct error *pprof_write(const struct profile *profile, struct buf *out)
{
	AUTO_BUF struct buf plain = { 0 };
	const struct writer self = { .profile = profile, .out = &plain };

	add_header(&self, profile->time_ns);
	for (size_t i = 0; i < profile->samples.count; i++)
		add_sample(&self, i);
	add_tables(&self);
	return gzip_compress(plain.data, plain.size, out);
}
