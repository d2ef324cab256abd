// SPDX-License-Identifier: GPL-2.0-or-later
/* Lists the profiles in a folder. */
#include "cmd/report_files.h"

#include <dirent.h>
#include <sys/stat.h>

#include "util/text.h"

/* Folded text beside pprof was most likely made from it, and would count twice. */
static const char *const suffixes[][4] = {
	{ ".pb.gz", ".pprof", ".pprof.gz", ".pb" },
	{ ".folded", ".folded.gz", ".collapsed", ".collapsed.gz" },
};

static void add_entry(struct report_files *files, const char *folder,
		      const char *name, const char *suffix)
{
	AUTO_FREE char *path = NULL;
	struct stat status;

	if (*name == '.' || !text_ends_with(name, suffix))
		return;
	path = xasprintf("%s%s%s", folder,
			 text_ends_with(folder, "/") ? "" : "/", name);
	if (stat(path, &status) || S_ISREG(status.st_mode))
		vec_push(&files->list, { TAKE(path), .is_in_folder = true });
}

/* Folders within are not read: the service's hold the same samples again. */
static struct error *add_folder(struct report_files *files, const char *folder)
{
	size_t before = files->list.count;
	struct dirent **entries = NULL;
	int count = scandir(folder, &entries, NULL, alphasort);

	if (count < 0)
		return error_from_errno("cannot read the folder %s", folder);
	for (size_t kind = 0;
	     kind < ARRAY_SIZE(suffixes) && files->list.count == before; kind++)
		for (int i = 0; i < count; i++)
			for (size_t j = 0; j < ARRAY_SIZE(suffixes[kind]); j++)
				add_entry(files, folder, entries[i]->d_name,
					  suffixes[kind][j]);
	for (int i = 0; i < count; i++)
		free(entries[i]);
	free(entries);
	if (files->list.count > before)
		return NULL;
	return error_new(
		"found no profile in %s: their names must end in .pb.gz, .pprof, .pb or .folded, and folders within it are not read",
		folder);
}

struct error *report_files_find(struct report_files *files,
				const text_list *inputs)
{
	vec_for_each(input, inputs) {
		struct stat status;

		if (!strcmp(*input, "-") || stat(*input, &status))
			status.st_mode = 0;
		if (S_ISDIR(status.st_mode))
			TRY(add_folder(files, *input));
		else
			vec_push(&files->list,
				 { xstrdup(*input),
				   .is_stream = !S_ISREG(status.st_mode) });
	}
	return NULL;
}

void report_files_free(struct report_files *files)
{
	vec_for_each(file, &files->list) {
		free(file->source);
		profile_free(file->profile);
	}
	vec_free(&files->list);
}
