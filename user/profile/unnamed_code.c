// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps a comparison from matching offsets in different builds. */
#include "profile/unnamed_code.h"

#include "profile/frame_names.h"
#include "util/buf.h"
#include "util/text.h"

#define MAX_LISTED_FILES 3

enum {
	IN_BASE = 1,
	IN_AFTER = 2,
	IN_BOTH = IN_BASE | IN_AFTER,
	HAS_UNNAMED = 4,
	/* Of a file only. */
	HAS_OTHER_BUILD = 8,
	LACKS_ID = 16,
};

struct survey {
	struct profile *profile;
	/* For each location, the base name of its file, as a string, or 0. */
	uint32_t *files;
	/* Flags, by that string, and by it together with the string of an id. */
	struct map by_file, by_build;
};

static void survey_free(struct survey *survey)
{
	free(survey->files);
	map_free(&survey->by_file);
	map_free(&survey->by_build);
}

static void add_flags(struct map *map, uint64_t key, uintptr_t flags)
{
	map_put_number(map, key, map_get_number(map, key) | flags);
}

/* The length of FILE, if @name is "FILE+0xOFFSET", as in folded text. */
static size_t file_length(const char *name)
{
	const char *plus = strrchr(name, '+');

	if (!plus || !text_starts_with(plus, "+0x") ||
	    plus[3 + strspn(plus + 3, "0123456789abcdef")])
		return 0;
	return (size_t)(plus - name);
}

static const char *name_at(const struct profile *profile, uint32_t location)
{
	return profile_string(profile,
			      location_function_name(profile, location));
}

static bool is_unnamed(const struct profile *profile, uint32_t location)
{
	return !profile->locations.items[location].nr_lines ||
	       file_length(name_at(profile, location));
}

static void add_location(struct survey *survey, uint32_t location,
			 uintptr_t flags)
{
	struct profile *profile = survey->profile;
	const struct profile_mapping *mapping =
		&profile->mappings
			 .items[profile->locations.items[location].mapping];
	const char *name = name_at(profile, location);
	uint32_t file;

	if (file_length(name))
		file = profile_intern_bytes(profile, name, file_length(name));
	else
		file = profile_intern(
			profile,
			text_basename(profile_string(profile, mapping->file)));
	if (!file)
		return;
	survey->files[location] = file;
	if (is_unnamed(profile, location))
		flags |= HAS_UNNAMED | (mapping->build_id ? 0 : LACKS_ID);
	add_flags(&survey->by_file, file, flags);
	if (mapping->build_id)
		add_flags(&survey->by_build,
			  (uint64_t)file << 32 | mapping->build_id, flags);
}

static void find_builds(struct survey *survey)
{
	const struct profile *profile = survey->profile;
	AUTO_FREE uint8_t *sides = xcalloc(profile->locations.count, 1);

	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *sample =
			&profile->samples.items[i];
		uint8_t side = (profile_value(profile, i, 0) ? IN_BASE : 0) |
			       (profile_value(profile, i, 1) ? IN_AFTER : 0);

		for (uint32_t j = 0; j < sample->nr_frames; j++)
			sides[profile_frames(profile, sample)[j]] |= side;
	}
	for (uint32_t i = 1; i < profile->locations.count; i++)
		if (sides[i])
			add_location(survey, i, sides[i]);
	map_for_each(build, &survey->by_build)
		if ((build->number & IN_BOTH) != IN_BOTH)
			add_flags(&survey->by_file, build->key >> 32,
				  HAS_OTHER_BUILD);
}

static bool file_has(const struct survey *survey, uint32_t file,
		     uintptr_t flags)
{
	return (map_get_number(&survey->by_file, file) & flags) == flags;
}

/* Lists the files that have all of @flags, and none of @absent. */
static size_t list_files(const struct survey *survey, uintptr_t flags,
			 uintptr_t absent, struct buf *out)
{
	size_t count = 0;

	for (uint32_t i = 1; i < profile_nr_strings(survey->profile); i++) {
		if (!file_has(survey, i, flags) ||
		    (map_get_number(&survey->by_file, i) & absent) ||
		    count++ >= MAX_LISTED_FILES)
			continue;
		buf_add_text(out, out->size ? ", " : "");
		text_add_printable(out, profile_string(survey->profile, i));
	}
	if (count > MAX_LISTED_FILES)
		buf_printf(out, " and %zu more", count - MAX_LISTED_FILES);
	return count;
}

static void join_unnamed(const struct survey *survey, uintptr_t flags)
{
	struct profile *profile = survey->profile;

	for (uint32_t i = 1; i < profile->locations.count; i++) {
		AUTO_FREE char *name = NULL;

		if (!file_has(survey, survey->files[i], flags) ||
		    !is_unnamed(profile, i))
			continue;
		name = xasprintf("[unnamed code in %.255s]",
				 profile_string(profile, survey->files[i]));
		profile_rename(profile, i, &(struct source_frame){ name }, 1);
	}
}

char *unnamed_code_reconcile(struct profile *both)
{
	const uintptr_t rebuilt = IN_BOTH | HAS_UNNAMED | HAS_OTHER_BUILD;
	CLEANUP(survey_free)
	struct survey survey = { both, xcalloc(both->locations.count,
					       sizeof(uint32_t)) };
	AUTO_BUF struct buf files = { 0 }, others = { 0 };

	find_builds(&survey);
	if (list_files(&survey, rebuilt, 0, &files)) {
		join_unnamed(&survey, rebuilt);
		return xasprintf(
			"cannot match the unnamed code of different builds of %s, so it is compared as a whole: name it with --debug-dir",
			files.data);
	}
	if (list_files(&survey, IN_BOTH | LACKS_ID, 0, &files))
		return xasprintf(
			"the unnamed code of %s has no build id, and cannot be matched unless both sides are of one build",
			files.data);
	if (list_files(&survey, IN_BASE | HAS_UNNAMED, IN_AFTER, &files) &&
	    list_files(&survey, IN_AFTER | HAS_UNNAMED, IN_BASE, &others))
		return xasprintf(
			"cannot match the unnamed code of %s with that of %s: if they are builds of one program, name them with --debug-dir",
			files.data, others.data);
	return NULL;
}
