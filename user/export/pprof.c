// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes pprof. Protocol buffers that are joined merge, so each entry is packed
 * alone and the whole is never built a second time in memory.
 */
#include "export/pprof.h"

#include "pprof.pb-c.h"
#include "util/gzip.h"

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

static void add_samples(const struct profile *profile, struct buf *out)
{
	AUTO_VEC VEC(Pprof__Label) labels = { 0 };
	AUTO_VEC VEC(Pprof__Label *) pointers = { 0 };

	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *from = &profile->samples.items[i];
		Pprof__Sample sample = PPROF__SAMPLE__INIT;

		labels.count = pointers.count = 0;
		for (uint32_t j = 0; j < from->nr_labels; j++) {
			const struct profile_label *source =
				&profile->labels.items[from->first_label + j];
			Pprof__Label label = PPROF__LABEL__INIT;

			label.key = source->key;
			label.text = source->text;
			label.number = source->number;
			label.unit = source->unit;
			vec_push(&labels, label);
		}
		vec_for_each(label, &labels)
			vec_push(&pointers, label);
		sample.n_locations = from->nr_frames;
		sample.locations = profile->frames.items + from->first_frame;
		sample.n_values = profile->nr_types;
		sample.values = profile->values.items + i * profile->nr_types;
		sample.n_labels = pointers.count;
		sample.labels = pointers.items;
		ADD_ENTRY(out, samples, &sample);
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

/* With @name_all, the Nth location with no lines gets the Nth added function. */
static void add_locations(const struct profile *profile, bool name_all,
			  struct buf *out)
{
	AUTO_VEC VEC(Pprof__Line) lines = { 0 };
	AUTO_VEC VEC(Pprof__Line *) pointers = { 0 };
	size_t next_function = profile->functions.count;

	for (size_t id = 1; id < profile->locations.count; id++) {
		const struct profile_location *from =
			&profile->locations.items[id];
		Pprof__Location location = PPROF__LOCATION__INIT;
		Pprof__Line line = PPROF__LINE__INIT;

		lines.count = pointers.count = 0;
		for (uint32_t i = 0; i < from->nr_lines; i++) {
			const struct profile_line *source =
				&profile->lines.items[from->first_line + i];

			line.function = source->function;
			line.line = source->line;
			line.column = source->column;
			vec_push(&lines, line);
		}
		if (!from->nr_lines && name_all) {
			line.function = next_function++;
			vec_push(&lines, line);
		}
		vec_for_each(each, &lines)
			vec_push(&pointers, each);
		location.id = id;
		location.mapping = from->mapping;
		location.address = from->address;
		location.n_lines = pointers.count;
		location.lines = pointers.items;
		ADD_ENTRY(out, locations, &location);
	}
}

static void add_function(size_t id, const struct profile_function *from,
			 struct buf *out)
{
	Pprof__Function function = PPROF__FUNCTION__INIT;

	function.id = id;
	function.name = from->name;
	function.system_name = from->system_name;
	function.file = from->file;
	function.start_line = from->start_line;
	ADD_ENTRY(out, functions, &function);
}

static void add_unnamed(const struct profile *profile, struct buf *out)
{
	struct profile_function function = { profile_nr_strings(profile) };
	size_t id = profile->functions.count;
	char name[PROFILE_UNNAMED_SIZE];

	for (uint32_t i = 1; i < profile->locations.count; i++) {
		if (profile->locations.items[i].nr_lines)
			continue;
		ADD_ENTRY(out, strings,
			  (char *)profile_unnamed(profile, i, name));
		add_function(id++, &function, out);
		function.name++;
	}
}

static void add_profile(const struct profile *profile, bool name_all,
			struct buf *out)
{
	add_header(profile, out);
	add_samples(profile, out);
	add_mappings(profile, out);
	add_locations(profile, name_all, out);
	for (size_t id = 1; id < profile->functions.count; id++)
		add_function(id, &profile->functions.items[id], out);
	for (uint32_t i = 0; i < profile_nr_strings(profile); i++)
		ADD_ENTRY(out, strings, (char *)profile_string(profile, i));
	if (name_all)
		add_unnamed(profile, out);
}

struct error *pprof_write_with(const struct profile *profile,
			       const struct pprof_options *opts,
			       struct buf *out)
{
	AUTO_BUF struct buf plain = { 0 };

	add_profile(profile, opts->name_all, opts->uncompressed ? out : &plain);
	if (opts->uncompressed)
		return NULL;
	return gzip_compress(plain.data, plain.size, out);
}

struct error *pprof_write(const struct profile *profile, struct buf *out)
{
	static const struct pprof_options defaults;

	return pprof_write_with(profile, &defaults, out);
}
