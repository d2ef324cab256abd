// SPDX-License-Identifier: GPL-2.0-or-later
/* The profile model: tables in which each entry is stored once. */
#include "profile/profile.h"

#include <assert.h>

#include "util/map.h"
#include "util/text.h"

#define BLOCK_SIZE 16384

struct profile_index {
	VEC(const char *) texts;
	VEC(char *) blocks; /* that hold the texts */
	char *room;
	size_t room_size;

	/* From a hash to an index; for samples, to the index plus one. */
	struct map strings, mappings, functions, locations, samples;
};

/* What a lookup compares each candidate with. */
struct wanted {
	const struct profile *profile;
	const void *entry;
	const void *items; /* its bytes, lines or frames */
	const struct profile_label *labels;
	size_t count;
};

struct profile *profile_new(void)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));

	profile->index = xcalloc(1, sizeof(*profile->index));
	vec_push(&profile->index->texts, "");
	vec_push(&profile->mappings, { 0 });
	vec_push(&profile->functions, { 0 });
	vec_push(&profile->locations, { 0 });
	/* An empty run of these is then still a valid pointer. */
	vec_reserve(&profile->lines, 1);
	vec_reserve(&profile->frames, 1);
	vec_reserve(&profile->labels, 1);
	vec_reserve(&profile->values, 1);
	return profile;
}

static void index_free(struct profile_index *index)
{
	vec_for_each(block, &index->blocks)
		free(*block);
	vec_free(&index->blocks);
	vec_free(&index->texts);
	map_free(&index->strings);
	map_free(&index->mappings);
	map_free(&index->functions);
	map_free(&index->locations);
	map_free(&index->samples);
	free(index);
}

struct profile *profile_get(struct profile *profile)
{
	__atomic_add_fetch(&profile->extra_references, 1, __ATOMIC_RELAXED);
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile ||
	    __atomic_fetch_sub(&profile->extra_references, 1, __ATOMIC_ACQ_REL))
		return;
	index_free(profile->index);
	vec_free(&profile->mappings);
	vec_free(&profile->functions);
	vec_free(&profile->locations);
	vec_free(&profile->lines);
	vec_free(&profile->samples);
	vec_free(&profile->frames);
	vec_free(&profile->labels);
	vec_free(&profile->values);
	vec_free(&profile->comments);
	free(profile);
}

static const char *keep_text(struct profile_index *index, const char *text,
			     size_t size)
{
	char *copy;

	if (size >= BLOCK_SIZE / 4) {
		copy = xstrndup(text, size);
		vec_push(&index->blocks, copy);
		return copy;
	}
	if (size >= index->room_size) {
		index->room = xmalloc(BLOCK_SIZE);
		index->room_size = BLOCK_SIZE;
		vec_push(&index->blocks, index->room);
	}
	copy = memcpy(index->room, text, size);
	copy[size] = '\0';
	index->room += size + 1;
	index->room_size -= size + 1;
	return copy;
}

static bool same_string(const struct map_slot *slot, const void *context)
{
	const struct wanted *wanted = context;
	const char *text = wanted->profile->index->texts.items[slot->number];

	return !strncmp(text, wanted->items, wanted->count) &&
	       !text[wanted->count];
}

/* @text is UTF-8 with no NUL. */
static uint32_t intern_valid(struct profile *profile, const char *text,
			     size_t size)
{
	struct wanted wanted = { profile, .items = text, .count = size };
	struct profile_index *index = profile->index;
	uint64_t hash = hash_bytes(text, size, 0);
	struct map_slot *slot =
		map_slot_for(&index->strings, hash, same_string, &wanted);

	if (!slot->number) {
		slot->number = index->texts.count;
		vec_push(&index->texts, keep_text(index, text, size));
	}
	return (uint32_t)slot->number;
}

uint32_t profile_intern_bytes(struct profile *profile, const char *text,
			      size_t size)
{
	AUTO_BUF struct buf fixed = { 0 };
	const char *nul;

	if (!size)
		return 0;
	if (!memchr(text, '\0', size) && text_is_utf8(text, size))
		return intern_valid(profile, text, size);
	while ((nul = memchr(text, '\0', size))) {
		text_add_utf8(&fixed, text, (size_t)(nul - text));
		buf_add_text(&fixed, "\\x00");
		size -= (size_t)(nul + 1 - text);
		text = nul + 1;
	}
	text_add_utf8(&fixed, text, size);
	return intern_valid(profile, fixed.data, fixed.size);
}

uint32_t profile_intern(struct profile *profile, const char *text)
{
	return text ? profile_intern_bytes(profile, text, strlen(text)) : 0;
}

const char *profile_string(const struct profile *profile, uint32_t string)
{
	return profile->index->texts.items[string];
}

uint32_t profile_nr_strings(const struct profile *profile)
{
	return (uint32_t)profile->index->texts.count;
}

void profile_add_type(struct profile *profile, const char *name,
		      const char *unit)
{
	struct profile_type *type = &profile->types[profile->nr_types];

	assert(profile->nr_types < PROFILE_MAX_VALUES);
	assert(!profile->samples.count);
	type->name = profile_intern(profile, name);
	type->unit = profile_intern(profile, unit);
	profile->nr_types++;
}

static bool same_mapping(const struct map_slot *slot, const void *context)
{
	const struct wanted *wanted = context;
	const struct profile_mapping *a = wanted->entry;
	const struct profile_mapping *b =
		&wanted->profile->mappings.items[slot->number];

	return a->start == b->start && a->limit == b->limit &&
	       a->file_offset == b->file_offset && a->file == b->file &&
	       a->build_id == b->build_id &&
	       a->has_functions == b->has_functions &&
	       a->has_files == b->has_files && a->has_lines == b->has_lines &&
	       a->has_inlines == b->has_inlines;
}

uint32_t profile_add_mapping(struct profile *profile,
			     const struct profile_mapping *mapping)
{
	uint64_t key[] = { mapping->start, mapping->limit, mapping->file_offset,
			   mapping->file, mapping->build_id };
	uint64_t hash = hash_bytes(key, sizeof(key), 0);
	struct wanted wanted = { profile, .entry = mapping };
	struct map_slot *slot = map_slot_for(&profile->index->mappings, hash,
					     same_mapping, &wanted);

	if (!slot->number) {
		slot->number = profile->mappings.count;
		vec_push(&profile->mappings, *mapping);
	}
	return (uint32_t)slot->number;
}

static bool same_function(const struct map_slot *slot, const void *context)
{
	const struct wanted *wanted = context;

	return !memcmp(&wanted->profile->functions.items[slot->number],
		       wanted->entry, sizeof(struct profile_function));
}

uint32_t profile_add_function(struct profile *profile,
			      const struct profile_function *function)
{
	uint64_t hash = hash_bytes(function, sizeof(*function), 0);
	struct wanted wanted = { profile, .entry = function };
	struct map_slot *slot = map_slot_for(&profile->index->functions, hash,
					     same_function, &wanted);

	if (!slot->number) {
		slot->number = profile->functions.count;
		vec_push(&profile->functions, *function);
	}
	return (uint32_t)slot->number;
}

static bool same_location(const struct map_slot *slot, const void *context)
{
	const struct wanted *wanted = context;
	const struct profile_location *a = wanted->entry;
	const struct profile_location *b =
		&wanted->profile->locations.items[slot->number];

	return a->address == b->address && a->mapping == b->mapping &&
	       a->kind == b->kind && a->nr_lines == b->nr_lines &&
	       (!a->nr_lines ||
		!memcmp(wanted->profile->lines.items + b->first_line,
			wanted->items,
			a->nr_lines * sizeof(struct profile_line)));
}

uint32_t profile_add_lines(struct profile *profile, enum frame_kind kind,
			   uint32_t mapping, uint64_t address,
			   const struct profile_line *lines, size_t nr_lines)
{
	struct profile_location location = {
		.address = address,
		.mapping = mapping,
		.first_line = (uint32_t)profile->lines.count,
		.nr_lines = (uint32_t)nr_lines,
		.kind = kind,
	};
	struct wanted wanted = { profile, .entry = &location, .items = lines };
	uint64_t key[] = { address, mapping };
	uint64_t hash = hash_bytes(key, sizeof(key), 0);
	struct map_slot *slot;

	if (nr_lines)
		hash = hash_bytes(lines, nr_lines * sizeof(*lines), hash);
	slot = map_slot_for(&profile->index->locations, hash, same_location,
			    &wanted);
	if (!slot->number) {
		slot->number = profile->locations.count;
		vec_push(&profile->locations, location);
		vec_append(&profile->lines, lines, nr_lines);
	}
	return (uint32_t)slot->number;
}

static struct profile_line line_of(struct profile *profile,
				   const struct source_frame *frame)
{
	struct profile_function function = { .start_line = frame->start_line };

	function.name = profile_intern(profile, frame->name);
	function.system_name =
		frame->system_name == frame->name ?
			function.name :
			profile_intern(profile, frame->system_name);
	function.file = profile_intern(profile, frame->file);
	return (struct profile_line){ profile_add_function(profile, &function),
				      frame->line, frame->column,
				      frame->discriminator };
}

uint32_t profile_add_location(struct profile *profile, enum frame_kind kind,
			      uint32_t mapping, uint64_t address,
			      const struct source_frame *frames,
			      size_t nr_frames)
{
	AUTO_VEC VEC(struct profile_line) lines = { 0 };

	if (nr_frames == 1) {
		struct profile_line only = line_of(profile, frames);

		return profile_add_lines(profile, kind, mapping, address, &only,
					 1);
	}
	for (size_t i = 0; i < nr_frames; i++)
		vec_push(&lines, line_of(profile, &frames[i]));
	return profile_add_lines(profile, kind, mapping, address, lines.items,
				 lines.count);
}

/* Its hash goes stale, which can cost a second equal entry and nothing more. */
void profile_rename(struct profile *profile, uint32_t location,
		    const struct source_frame *frames, size_t nr_frames)
{
	struct profile_location *at = &profile->locations.items[location];

	at->first_line = (uint32_t)profile->lines.count;
	at->nr_lines = (uint32_t)nr_frames;
	for (size_t i = 0; i < nr_frames; i++)
		vec_push(&profile->lines, line_of(profile, &frames[i]));
}

static bool same_sample(const struct map_slot *slot, const void *context)
{
	const struct wanted *wanted = context;
	const struct profile *profile = wanted->profile;
	const struct profile_sample *a = wanted->entry;
	const struct profile_sample *b =
		&profile->samples.items[slot->number - 1];

	if (a->nr_frames != b->nr_frames || a->nr_labels != b->nr_labels)
		return false;
	for (uint32_t i = 0; i < a->nr_labels; i++) {
		const struct profile_label *x = &wanted->labels[i];
		const struct profile_label *y =
			&profile->labels.items[b->first_label + i];

		if (x->key != y->key || x->text != y->text ||
		    x->unit != y->unit || x->number != y->number)
			return false;
	}
	return !a->nr_frames ||
	       !memcmp(profile->frames.items + b->first_frame, wanted->items,
		       a->nr_frames * sizeof(uint32_t));
}

uint32_t profile_add_sample(struct profile *profile, const uint32_t *locations,
			    size_t nr_locations,
			    const struct profile_label *labels,
			    size_t nr_labels, const int64_t *values)
{
	struct profile_sample sample = {
		.first_frame = (uint32_t)profile->frames.count,
		.nr_frames = (uint32_t)nr_locations,
		.first_label = (uint32_t)profile->labels.count,
		.nr_labels = (uint32_t)nr_labels,
	};
	struct wanted wanted = { profile, &sample, locations, labels };
	struct map *map = &profile->index->samples;
	struct map_slot *slot;
	uint64_t hash = 0;

	if (nr_locations)
		hash = hash_bytes(locations, nr_locations * sizeof(uint32_t),
				  0);
	for (size_t i = 0; i < nr_labels; i++) {
		int64_t key[] = { labels[i].key, labels[i].text, labels[i].unit,
				  labels[i].number };

		hash = hash_bytes(key, sizeof(key), hash);
	}
	slot = map_find(map, hash, same_sample, &wanted);
	if (slot && !profile->keeps_equal_samples) {
		int64_t *sums = profile->values.items +
				(slot->number - 1) * profile->nr_types;

		for (uint32_t i = 0; i < profile->nr_types; i++)
			sums[i] += values[i];
		return (uint32_t)slot->number - 1;
	}
	vec_push(&profile->samples, sample);
	if (!slot)
		map_add(map, hash)->number = profile->samples.count;
	vec_append(&profile->frames, locations, nr_locations);
	vec_append(&profile->labels, labels, nr_labels);
	vec_append(&profile->values, values, profile->nr_types);
	return (uint32_t)profile->samples.count - 1;
}
