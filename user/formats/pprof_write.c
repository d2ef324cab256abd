// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Writes pprof, with the numbers of pprof.proto. Each entry is packed directly,
 * so the whole is never built a second time in memory.
 */
#include "formats/format_writers.h"

#include "formats/protobuf.h"
#include "formats/protobuf_packer.h"
#include "util/gzip.h"

static void add_header(const struct profile *profile, struct buf *out)
{
	for (uint32_t i = 0; i < profile->nr_types; i++)
		PACK_MESSAGE(out, PPROF_TYPES, profile->types[i].name,
			     profile->types[i].unit);
	pack_number(out, PPROF_TIME, (uint64_t)profile->time_ns);
	pack_number(out, PPROF_DURATION, (uint64_t)profile->duration_ns);
	PACK_MESSAGE(out, PPROF_PERIOD_TYPE, profile->period_type.name,
		     profile->period_type.unit);
	pack_number(out, PPROF_PERIOD, (uint64_t)profile->period);
	pack_list(out, PPROF_COMMENTS, profile->comments.items,
		  profile->comments.count);
	pack_number(out, PPROF_DEFAULT_TYPE, profile->default_type);
}

static void add_samples(const struct profile *profile, struct buf *out)
{
	const int64_t *value = profile->values.items;

	vec_for_each(sample, &profile->samples) {
		size_t start = pack_begin(out, PPROF_SAMPLES), list;

		pack_list(out, 1, profile_frames(profile, sample),
			  sample->nr_frames);
		list = pack_begin(out, 2);
		for (uint32_t i = 0; i < profile->nr_types; i++)
			pack_varint(out, (uint64_t)*value++);
		pack_end(out, list);
		for_each_label(label, profile, sample)
			PACK_MESSAGE(out, 3, label->key, label->text,
				     (uint64_t)label->number, label->unit);
		pack_end(out, start);
	}
}

static void add_code(const struct profile *profile, struct buf *out)
{
	for (size_t id = 1; id < profile->mappings.count; id++) {
		const struct profile_mapping *at = &profile->mappings.items[id];

		PACK_MESSAGE(out, PPROF_MAPPINGS, id, at->start, at->limit,
			     at->file_offset, at->file, at->build_id,
			     at->has_functions, at->has_files, at->has_lines,
			     at->has_inlines);
	}
	for (size_t id = 1; id < profile->locations.count; id++) {
		const struct profile_location *at =
			&profile->locations.items[id];
		size_t start = PACK_BEGIN(out, PPROF_LOCATIONS, id, at->mapping,
					  at->address);

		for_each_line(line, profile, at)
			PACK_MESSAGE(out, 4, line->function, line->line,
				     line->column);
		pack_end(out, start);
	}
	for (size_t id = 1; id < profile->functions.count; id++) {
		const struct profile_function *at =
			&profile->functions.items[id];

		PACK_MESSAGE(out, PPROF_FUNCTIONS, id, at->name,
			     at->system_name, at->file, at->start_line);
	}
}

void pprof_write_plain(const struct profile *profile, struct buf *out)
{
	add_header(profile, out);
	add_samples(profile, out);
	add_code(profile, out);
	for (uint32_t i = 0; i < profile_nr_strings(profile); i++)
		pack_text(out, PPROF_STRINGS, profile_string(profile, i));
}

struct error *pprof_write(const struct profile *profile, struct buf *out)
{
	AUTO_BUF struct buf plain = { 0 };

	pprof_write_plain(profile, &plain);
	return gzip_compress(plain.data, plain.size, out);
}
