// SPDX-License-Identifier: GPL-2.0-or-later
/* Names a profile's addresses from one binary, or from all that folders hold. */
#include "cmd/report_names.h"

#include "cmd/symbolize_summary.h"
#include "util/text.h"

struct error *report_names_start(struct report_names *names)
{
	vec_for_each(dir, &names->debug_dirs)
		TRY(debug_dir_index_add(&names->dir_index, *dir));
	vec_push(&names->debug_dirs, NULL);
	names->debug_dirs.count--;
	names->opts = (struct symbols_options){
		.dwarf = WITH_DWARF,
		.debug_dirs = names->debug_dirs.items,
		.dir_index = &names->dir_index,
		.shows_progress = true,
		.warn = symbol_warnings_add,
		.context = &names->warnings,
	};
	names->symbolizer.opts = &names->opts;
	return NULL;
}

/* The one program or library of this name in the folders, or NULL. */
static const char *only_file_called(struct debug_dir_index *index,
				    const char *name)
{
	const char *found = NULL;

	vec_for_each(file, &index->files) {
		if (strcmp(file->name, name) != 0 ||
		    !debug_dir_index_read(file) || !file->summary->has_code)
			continue;
		if (found && strcmp(found, file->path) != 0)
			return NULL;
		found = file->path;
	}
	return found;
}

/*
 * gperftools records no build ids, so its binaries can be found only by name. A
 * profile that has any id is held to them.
 */
static void name_without_ids(struct report_names *names,
			     struct profile *profile)
{
	AUTO_FREE bool *is_sought =
		xcalloc(profile_nr_strings(profile), sizeof(bool));
	size_t nr_locations = profile->locations.count;
	unsigned int gcc_version;
	uint32_t unused;

	vec_for_each(mapping, &profile->mappings)
		if (mapping->build_id)
			return;
	for (size_t i = 1; i < nr_locations; i++) {
		const struct profile_location *at =
			&profile->locations.items[i];
		uint32_t file = profile->mappings.items[at->mapping].file;
		const char *path;

		if (at->nr_lines || at->kind != FRAME_NATIVE || is_sought[file])
			continue;
		is_sought[file] = true;
		path = only_file_called(
			&names->dir_index,
			text_basename(profile_string(profile, file)));
		if (path)
			error_report(
				symbolize_binary(path, &names->opts, profile, &unused, &gcc_version) ?:
					error_new(
						"the profile has no build ids, so %s is taken by its name alone",
						path));
	}
}

struct error *report_names_add(struct report_names *names,
			       struct profile *profile, bool is_base)
{
	struct error *err = NULL;

	names->mapping = profile->mappings.count > 1;
	if (names->binary)
		err = symbolize_binary(names->binary, &names->opts, profile,
				       &names->mapping, &names->built_by_gcc);
	if (err && !is_base)
		return err;
	error_free(err);
	if (WITH_ANALYSIS && names->debug_dirs.count) {
		name_without_ids(names, profile);
		symbolize_profile(&names->symbolizer, profile);
	}
	return NULL;
}

void report_names_print(struct report_names *names)
{
	bool has_unnamed = false;

	symbol_warnings_print(&names->warnings, SIZE_MAX);
	vec_for_each(build, &names->symbolizer.builds)
		has_unnamed |= (*build)->nr_unnamed > 0;
	if (has_unnamed)
		symbolize_summary_print(&names->symbolizer, &names->dir_index);
}

void report_names_free(struct report_names *names)
{
	profile_symbolizer_free(&names->symbolizer);
	symbol_warnings_free(&names->warnings);
	debug_dir_index_free(&names->dir_index);
	vec_free(&names->debug_dirs);
}
