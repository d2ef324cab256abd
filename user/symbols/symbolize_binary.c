// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds a binary among the mappings of a profile, and names its addresses. */
#include "symbols/symbolize_binary.h"

#include <strings.h>

#include "elf/compressed.h"
#include "symbols/kernel_anchor.h"
#include "util/text.h"

#define MAX_GCC_VERSION 99U

bool binary_same(const struct profile *profile, uint32_t one, uint32_t other)
{
	const struct profile_mapping *a = &profile->mappings.items[one];
	const struct profile_mapping *b = &profile->mappings.items[other];

	return one && other && a->build_id == b->build_id &&
	       (a->build_id || a->file == b->file);
}

/* The name decides only where the profile gives no id. */
static struct error *find_mapping(struct elf_file *obj, const char *path,
				  const struct profile *profile, uint32_t *out)
{
	const char *other_id = NULL;
	char id[129];

	symbols_identity(obj, id);
	*out = 0;
	for (uint32_t i = 1; i < profile->mappings.count; i++) {
		const struct profile_mapping *mapping =
			&profile->mappings.items[i];
		const char *its_id = profile_string(profile, mapping->build_id);
		const char *file = profile_string(profile, mapping->file);

		if (*its_id && !strcasecmp(its_id, id)) {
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
			path, id, other_id);
	return error_new("the profile has no addresses in %s", path);
}

struct error *binary_name_profile(const char *path,
				  const struct symbols_options *opts,
				  struct profile *profile, uint32_t *mapping,
				  unsigned int *gcc_version)
{
	size_t by_gcc[MAX_GCC_VERSION + 1] = { 0 };
	struct symbols *symbols = NULL;
	struct anchor anchor = { .profile = profile, .opts = opts };
	struct elf_file *obj;
	struct error *err;

	TRY(compressed_from_path(path, &obj));
	anchor.obj = obj;
	err = find_mapping(obj, path, profile, mapping);
	if (!err)
		err = symbols_new(obj, NULL, opts, &symbols);
	for (uint32_t i = 1; !err && i < profile->locations.count; i++) {
		const struct source_frame *frames;
		uint64_t address;
		size_t count;

		if (!binary_same(profile, *mapping,
				 profile->locations.items[i].mapping) ||
		    !anchor_address(&anchor, i, &address))
			continue;
		count = symbols_find_address(symbols, address, &frames);
		if (count)
			profile_rename(profile, i, frames, count);
		if (count && frames->line)
			by_gcc[MIN(symbols_gcc_version(symbols, address),
				   MAX_GCC_VERSION)]++;
	}
	*gcc_version = 0;
	for (unsigned int i = 1; i <= MAX_GCC_VERSION; i++)
		if (by_gcc[i] > by_gcc[*gcc_version])
			*gcc_version = i;
	symbols_free(symbols);
	elf_file_free(obj);
	return err;
}
