// SPDX-License-Identifier: GPL-2.0-or-later
/* Symbolizes a finished profile from files on this machine. */
#include "symbols/symbolize_profile.h"

#include <strings.h>

#include "elf/compressed.h"
#include "symbols/identity.h"
#include "symbols/kernel_anchor.h"
#include "util/text.h"

#define MAX_GCC_VERSION 99U
/* Each holds a descriptor. */
#define MAX_KEPT_BUILDS 256

struct location_ref {
	uint32_t build; /* the string of its id, else of its file */
	uint32_t mapping, location;
	uint64_t address;
};

static int compare_locations(const void *left, const void *right)
{
	const struct location_ref *a = left, *b = right;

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

/* A build that has no id is known by its file. */
static bool is_same_build(const struct map_slot *slot, const void *key)
{
	const struct sampled_build *build = slot->pointer;

	return !strcmp(*build->identity ? build->identity : build->file, key);
}

static struct sampled_build *get_build(struct profile_symbolizer *self,
				       const char *file, const char *identity)
{
	const char *key = *identity ? identity : file;
	struct map_slot *slot = map_slot_for(&self->by_identity,
					     hash_bytes(key, strlen(key), 0),
					     is_same_build, key);
	struct sampled_build *build = slot->pointer;

	if (build)
		return build;
	slot->pointer = build = xcalloc(1, sizeof(*build));
	build->file = xstrdup(file);
	build->identity = xstrdup(identity);
	vec_push(&self->builds, build);
	return build;
}

static void open_build(struct profile_symbolizer *self,
		       struct sampled_build *build)
{
	AUTO_FREE char *path = kernel_anchor_file_name(build->file);
	struct debug_file_search search;

	if (!*build->identity || (build->was_sought && !build->found))
		return;
	build->was_sought = true;
	debug_file_search_init(&search, self->opts, NULL, NULL);
	build->elf = debug_file_find_program(&search, build->identity, path);
	if (!build->elf)
		return;
	free(build->found);
	build->found = xstrdup(elf_file_info(build->elf)->path);
	debug_file_warn(&search, symbolizer_new(build->elf, NULL, self->opts,
						&build->symbols));
}

static void close_build(struct sampled_build *build)
{
	symbolizer_free(TAKE(build->symbols));
	elf_file_free(TAKE(build->elf));
}

/* The first builds stay, as evicting in a cycle over profiles would keep none. */
static void keep_or_close(struct profile_symbolizer *self,
			  struct sampled_build *build)
{
	size_t bytes = symbolizer_footprint(build->symbols);

	self->spare_bytes += build->kept_bytes;
	self->nr_kept -= build->kept_bytes > 0;
	build->kept_bytes = 0;
	if (bytes > self->spare_bytes || self->nr_kept == MAX_KEPT_BUILDS) {
		close_build(build);
		return;
	}
	symbolizer_trim(build->symbols);
	build->kept_bytes = bytes;
	self->spare_bytes -= bytes;
	self->nr_kept++;
}

void profile_symbolizer_free(struct profile_symbolizer *self)
{
	vec_for_each(each, &self->builds) {
		struct sampled_build *build = *each;

		close_build(build);
		free(build->file);
		free(build->identity);
		free(build->found);
		free(build);
	}
	vec_free(&self->builds);
	map_free(&self->by_identity);
}

static void symbolize_build(struct profile_symbolizer *self,
			    struct profile *profile,
			    const struct location_ref *refs, size_t count)
{
	const struct profile_mapping *mapping =
		&profile->mappings.items[refs->mapping];
	struct sampled_build *build =
		get_build(self, profile_string(profile, mapping->file),
			  profile_string(profile, mapping->build_id));
	struct anchor anchor = { .profile = profile, .opts = self->opts };
	struct symbolizer *syms;

	if (!build->elf)
		open_build(self, build);
	anchor.elf = build->elf;
	syms = build->symbols;
	build->nr_addresses += count;
	for (size_t i = 0; i < count; i++) {
		uint32_t location = refs[i].location;
		bool named = is_named(profile, location);
		const struct source_frame *frames = NULL;
		size_t nr_frames = 0;
		uint64_t address;

		if (syms && kernel_anchor_address(&anchor, location, &address))
			nr_frames =
				symbolizer_find_address(syms, address, &frames);
		/* A name that is there gives way only to one that comes with lines. */
		if (nr_frames && (!named || frames->file)) {
			set_frames(profile, location, frames, nr_frames);
			build->nr_improved++;
		} else if (!named) {
			build->nr_unnamed++;
		}
	}
	if (syms)
		keep_or_close(self, build);
}

void symbolize_profile(struct profile_symbolizer *self, struct profile *profile)
{
	AUTO_VEC VEC(struct location_ref) refs = { 0 };

	for (uint32_t i = 1; i < profile->locations.count; i++) {
		const struct profile_location *at =
			&profile->locations.items[i];
		const struct profile_mapping *mapping =
			&profile->mappings.items[at->mapping];

		if (at->mapping &&
		    (at->kind == FRAME_NATIVE || at->kind == FRAME_KERNEL))
			vec_push(&refs,
				 (struct location_ref){
					 mapping->build_id ? mapping->build_id :
							     mapping->file,
					 at->mapping, i, at->address });
	}
	/* One build at a time, so that only its DWARF need be in memory. */
	vec_sort(&refs, compare_locations);
	for (size_t first = 0, end = 0; first < refs.count; first = end) {
		while (end < refs.count &&
		       refs.items[end].build == refs.items[first].build)
			end++;
		symbolize_build(self, profile, &refs.items[first], end - first);
	}
}

/* The name decides only where the profile gives no id. */
static struct error *find_mapping(struct elf_file *elf, const char *path,
				  const struct profile *profile, uint32_t *out)
{
	char ids[NR_IDENTITY_KINDS][BUILD_ID_SIZE];
	bool is_known[NR_IDENTITY_KINDS] = { false };
	const char *other_id = NULL;

	*out = 0;
	for (uint32_t i = 1; i < profile->mappings.count; i++) {
		const struct profile_mapping *mapping =
			&profile->mappings.items[i];
		const char *its_id = profile_string(profile, mapping->build_id);
		const char *file = profile_string(profile, mapping->file);
		enum identity_kind kind = identity_kind_of(its_id);

		if (!is_known[kind])
			identity_of_file(elf, kind, ids[kind]);
		is_known[kind] = true;
		if (*its_id && !strcasecmp(its_id, ids[kind])) {
			*out = i;
			return NULL;
		}
		if (strcmp(text_basename(file), text_basename(path)) != 0)
			continue;
		if (*its_id)
			other_id = its_id;
		else if (!*out)
			*out = i;
	}
	if (*out)
		return NULL;
	if (other_id)
		return error_new(
			"%s is not the build that was profiled: its id is %s, and the profile's is %s",
			path,
			*ids[identity_kind_of(other_id)] ?
				ids[identity_kind_of(other_id)] :
				"missing",
			other_id);
	return error_new("the profile has no addresses in %s", path);
}

struct error *symbolize_binary(const char *path,
			       const struct symbols_options *opts,
			       struct profile *profile, uint32_t *mapping,
			       unsigned int *gcc_version)
{
	size_t by_gcc[MAX_GCC_VERSION + 1] = { 0 };
	struct anchor anchor = { .profile = profile, .opts = opts };
	AUTO_ELF_FILE struct elf_file *elf = NULL;
	CLEANUP(symbolizer_free_at) struct symbolizer *symbols = NULL;

	TRY(compressed_from_path(path, &elf));
	anchor.elf = elf;
	TRY(find_mapping(elf, path, profile, mapping));
	TRY(symbolizer_new(elf, NULL, opts, &symbols));
	for (uint32_t i = 1; i < profile->locations.count; i++) {
		const struct source_frame *frames;
		uint64_t address;
		size_t count;

		if (!profile_same_binary(profile, *mapping,
					 profile->locations.items[i].mapping) ||
		    !kernel_anchor_address(&anchor, i, &address))
			continue;
		count = symbolizer_find_address(symbols, address, &frames);
		if (count)
			profile_rename(profile, i, frames, count);
		if (count && frames->line)
			by_gcc[MIN(symbolizer_gcc_version(symbols, address),
				   MAX_GCC_VERSION)]++;
	}
	*gcc_version = 0;
	for (unsigned int i = 1; i <= MAX_GCC_VERSION; i++)
		if (by_gcc[i] > by_gcc[*gcc_version])
			*gcc_version = i;
	return NULL;
}
