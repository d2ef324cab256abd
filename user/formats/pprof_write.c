// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes pprof. Protocol buffers that are joined merge, so each entry is packed
 * alone and the whole is never built a second time in memory. The long tables
 * are packed directly, with the numbers of pprof.proto.
 */
#include "formats/pprof_write.h"

#include "formats/protobuf_packer.h"
#include "pprof.pb-c.h"
#include "util/gzip.h"

enum {
	SAMPLES = 2,
	LOCATIONS = 4,
	FUNCTIONS = 5,
	STRINGS = 6
};

static void add_part(struct buf *out, const Pprof__Profile *part)
{
	void *room = buf_reserve(out, pprof__profile__get_packed_size(part));

	buf_commit(out, pprof__profile__pack(part, room));
}

/* Adds a profile that holds nothing but @entry in the list @field. */
#define ADD_ENTRY(out, field, entry)                         \
	do {                                                 \
		Pprof__Profile part_ = PPROF__PROFILE__INIT; \
		__typeof__(entry) entry_ = (entry);          \
		part_.n_##field = 1;                         \
		part_.field = &entry_;                       \
		add_part(out, &part_);                       \
	} while (0)

static Pprof__ValueType value_type(const struct profile_type *type)
{
	Pprof__ValueType message = PPROF__VALUE_TYPE__INIT;

	message.name = type->name;
	message.unit = type->unit;
	return message;
}

static void add_header(const struct profile *profile, struct buf *out)
{
	Pprof__ValueType period_type = value_type(&profile->period_type);
	Pprof__Profile part = PPROF__PROFILE__INIT;
	AUTO_VEC VEC(int64_t) comments = { 0 };

	for (uint32_t i = 0; i < profile->nr_types; i++) {
		Pprof__ValueType type = value_type(&profile->types[i]);

		ADD_ENTRY(out, types, &type);
	}
	vec_for_each(comment, &profile->comments)
		vec_push(&comments, *comment);
	part.time_ns = profile->time_ns;
	part.duration_ns = profile->duration_ns;
	part.period_type = &period_type;
	part.period = profile->period;
	part.n_comments = comments.count;
	part.comments = comments.items;
	part.default_type = profile->default_type;
	add_part(out, &part);
}

static void add_label(const struct profile_label *label, struct buf *out)
{
	size_t start = pack_begin(out, 3);

	pack_number(out, 1, label->key);
	pack_number(out, 2, label->text);
	pack_number(out, 3, (uint64_t)label->number);
	pack_number(out, 4, label->unit);
	pack_end(out, start);
}

static void add_samples(const struct profile *profile, struct buf *out)
{
	const int64_t *value = profile->values.items;

	vec_for_each(sample, &profile->samples) {
		const uint32_t *frames =
			profile->frames.items + sample->first_frame;
		size_t start = pack_begin(out, SAMPLES), list;

		if (sample->nr_frames) {
			list = pack_begin(out, 1);
			for (uint32_t i = 0; i < sample->nr_frames; i++)
				pack_varint(out, frames[i]);
			pack_end(out, list);
		}
		list = pack_begin(out, 2);
		for (uint32_t i = 0; i < profile->nr_types; i++)
			pack_varint(out, (uint64_t)*value++);
		pack_end(out, list);
		for (uint32_t i = 0; i < sample->nr_labels; i++)
			add_label(
				&profile->labels.items[sample->first_label + i],
				out);
		pack_end(out, start);
	}
}

static void add_mappings(const struct profile *profile, struct buf *out)
{
	for (size_t id = 1; id < profile->mappings.count; id++) {
		const struct profile_mapping *from =
			&profile->mappings.items[id];
		Pprof__Mapping mapping = PPROF__MAPPING__INIT;

		mapping.id = id;
		mapping.start = from->start;
		mapping.limit = from->limit;
		mapping.file_offset = from->file_offset;
		mapping.file = from->file;
		mapping.build_id = from->build_id;
		mapping.has_functions = from->has_functions;
		mapping.has_files = from->has_files;
		mapping.has_lines = from->has_lines;
		mapping.has_inlines = from->has_inlines;
		ADD_ENTRY(out, mappings, &mapping);
	}
}

static void add_line(const struct profile_line *line, struct buf *out)
{
	size_t start = pack_begin(out, 4);

	pack_number(out, 1, line->function);
	pack_number(out, 2, line->line);
	pack_number(out, 3, line->column);
	pack_end(out, start);
}

static void add_locations(const struct profile *profile, struct buf *out)
{
	for (size_t id = 1; id < profile->locations.count; id++) {
		const struct profile_location *from =
			&profile->locations.items[id];
		size_t start = pack_begin(out, LOCATIONS);

		pack_number(out, 1, id);
		pack_number(out, 2, from->mapping);
		pack_number(out, 3, from->address);
		for (uint32_t i = 0; i < from->nr_lines; i++)
			add_line(&profile->lines.items[from->first_line + i],
				 out);
		pack_end(out, start);
	}
}

static void add_function(size_t id, const struct profile_function *from,
			 struct buf *out)
{
	size_t start = pack_begin(out, FUNCTIONS);

	pack_number(out, 1, id);
	pack_number(out, 2, from->name);
	pack_number(out, 3, from->system_name);
	pack_number(out, 4, from->file);
	pack_number(out, 5, from->start_line);
	pack_end(out, start);
}

void pprof_write_plain(const struct profile *profile, struct buf *out)
{
	add_header(profile, out);
	add_samples(profile, out);
	add_mappings(profile, out);
	add_locations(profile, out);
	for (size_t id = 1; id < profile->functions.count; id++)
		add_function(id, &profile->functions.items[id], out);
	for (uint32_t i = 0; i < profile_nr_strings(profile); i++)
		pack_text(out, STRINGS, profile_string(profile, i));
}

struct error *pprof_write(const struct profile *profile, struct buf *out)
{
	AUTO_BUF struct buf plain = { 0 };

	pprof_write_plain(profile, &plain);
	return gzip_compress(plain.data, plain.size, out);
}
