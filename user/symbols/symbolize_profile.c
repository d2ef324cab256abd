// SPDX-License-Identifier: GPL-2.0-or-later
/* Names a finished profile's addresses from files on this machine. */
#include "symbols/symbolize_profile.h"

#include "symbols/kernel_anchor.h"
#include "symbols/debug_file_search.h"
#include "util/text.h"

struct place {
	uint32_t build; /* the string of its id, else of its file */
	uint32_t mapping, location;
	uint64_t address;
};

/* One build, open. */
struct program {
	struct profile *profile;
	struct finder finder;
	struct elf_file *obj;
	struct symbols *syms;
	struct anchor anchor;
};

static int compare_places(const void *left, const void *right)
{
	const struct place *a = left, *b = right;

	if (a->build != b->build)
		return COMPARE(a->build, b->build);
	if (a->mapping != b->mapping)
		return COMPARE(a->mapping, b->mapping);
	return COMPARE(a->address, b->address);
}

/* A recording may have "file+0xoffset" as a function, for want of a name. */
static bool is_named(const struct profile *profile, uint32_t index)
{
	const struct profile_location *location =
		&profile->locations.items[index];
	const char *name, *plus;
	uint32_t function;

	if (!location->nr_lines)
		return false;
	function = profile->lines.items[location->first_line].function;
	name = profile_string(profile, profile->functions.items[function].name);
	plus = strrchr(name, '+');
	if (!plus || !text_starts_with(plus, "+0x"))
		return *name;
	return plus[3 + strspn(plus + 3, "0123456789abcdef")];
}

static void set_frames(struct profile *profile, uint32_t index,
		       const struct source_frame *frames, size_t count)
{
	struct profile_location *location = &profile->locations.items[index];
	struct profile_mapping *mapping =
		&profile->mappings.items[location->mapping];

	profile_rename(profile, index, frames, count);
	mapping->has_functions = true;
	if (frames->file)
		mapping->has_files = mapping->has_lines = mapping->has_inlines =
			true;
}

static void name_place(struct program *program, const struct place *place,
		       struct offline_outcome *outcome)
{
	struct profile *profile = program->profile;
	bool named = is_named(profile, place->location);
	const struct source_frame *frames = NULL;
	uint64_t address;
	size_t count = 0;

	if (program->syms &&
	    anchor_address(&program->anchor, place->location, &address))
		count = symbols_find_address(program->syms, address, &frames);
	/* A name that is there gives way only to one that comes with lines. */
	if (count && (!named || frames->file)) {
		set_frames(profile, place->location, frames, count);
		outcome->nr_improved++;
	} else if (!named) {
		outcome->nr_unnamed++;
	}
}

static struct offline_outcome name_build(struct profile *profile,
					 const struct symbols_options *opts,
					 const struct place *places,
					 size_t count)
{
	const struct profile_mapping *mapping =
		&profile->mappings.items[places->mapping];
	struct offline_outcome outcome = {
		.file = profile_string(profile, mapping->file),
		.identity = profile_string(profile, mapping->build_id),
		.nr_addresses = count,
	};
	AUTO_FREE char *path = anchor_file_name(outcome.file);
	struct program program = { .profile = profile };

	finder_init(&program.finder, opts, NULL, NULL);
	if (*outcome.identity)
		program.obj =
			finder_program(&program.finder, outcome.identity, path);
	if (program.obj)
		finder_warn(&program.finder, symbols_new(program.obj, NULL,
							 opts, &program.syms));
	program.anchor = (struct anchor){ .profile = profile,
					  .opts = opts,
					  .obj = program.obj };
	outcome.found = program.syms;
	for (size_t i = 0; i < count; i++)
		name_place(&program, &places[i], &outcome);
	symbols_free(program.syms);
	elf_file_free(program.obj);
	finder_free(&program.finder);
	return outcome;
}

void offline_name(struct profile *profile, const struct symbols_options *opts,
		  struct offline_outcomes *outcomes)
{
	AUTO_VEC VEC(struct place) places = { 0 };

	for (uint32_t i = 1; i < profile->locations.count; i++) {
		const struct profile_location *at =
			&profile->locations.items[i];
		const struct profile_mapping *mapping =
			&profile->mappings.items[at->mapping];

		if (at->mapping &&
		    (at->kind == FRAME_NATIVE || at->kind == FRAME_KERNEL))
			vec_push(&places,
				 (struct place){ mapping->build_id ?
							 mapping->build_id :
							 mapping->file,
						 at->mapping, i, at->address });
	}
	/* One build at a time, so that only its DWARF is in memory. */
	vec_sort(&places, compare_places);
	for (size_t first = 0, end = 0; first < places.count; first = end) {
		while (end < places.count &&
		       places.items[end].build == places.items[first].build)
			end++;
		vec_push(&outcomes->all,
			 name_build(profile, opts, &places.items[first],
				    end - first));
	}
}
