// SPDX-License-Identifier: GPL-2.0-or-later
/* Which profiles ehprof symbolize reads when it is given several, and where each goes. */
#include "cmd/symbolize_batch.h"

#include <dirent.h>
#include <errno.h>

#include "formats/crash_report.h"
#include "util/file.h"
#include "util/map.h"
#include "util/text.h"

static const char *const pprof_suffixes[] = { ".pb.gz", ".pprof.gz", ".pprof",
					      ".pb" };
static const char *const suffix_of[] = {
	[FORMAT_PPROF] = NULL,	    [FORMAT_FOLDED] = ".folded",
	[FORMAT_HTML] = ".html",    [FORMAT_TEXT] = ".txt",
	[FORMAT_FIREFOX] = ".json",
};

struct planner {
	struct symbolize_batch *batch;
	enum format format;
	struct stat output_folder; /* all zero if it is yet to be made */
	VEC(struct batch_item) folders; /* that are yet to be read */
};

static bool is_folder(const char *path)
{
	struct stat status;

	return strcmp(path, "-") != 0 && !stat(path, &status) &&
	       S_ISDIR(status.st_mode);
}

bool symbolize_batch_is_meant(char *const *inputs, const char *output)
{
	return inputs[1] || is_folder(inputs[0]) || is_folder(output) ||
	       text_ends_with(output, "/");
}

static size_t pprof_suffix_length(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(pprof_suffixes); i++)
		if (text_ends_with(name, pprof_suffixes[i]))
			return strlen(pprof_suffixes[i]);
	return 0;
}

static char *join(const char *folder, const char *name)
{
	return xasprintf("%s%s%s", folder,
			 text_ends_with(folder, "/") ? "" : "/", name);
}

static void add_file(struct planner *planner, const char *input,
		     const char *folder)
{
	AUTO_FREE char *path = join(folder, text_basename(input));
	const char *suffix =
		crash_report_detect(input) ? NULL : suffix_of[planner->format];

	if (suffix)
		path[strlen(path) - pprof_suffix_length(path)] = '\0';
	vec_push(&planner->batch->items,
		 (struct batch_item){ xstrdup(input),
				      xasprintf("%s%s", path, suffix ?: "") });
}

/* What an earlier run wrote below the input is not read again. */
static void add_entry(struct planner *planner, const struct batch_item *folder,
		      const char *name)
{
	AUTO_FREE char *path = join(folder->input, name);
	struct stat status;

	if (*name == '.' || lstat(path, &status))
		return;
	if (!S_ISDIR(status.st_mode)) {
		if ((pprof_suffix_length(name) ||
		     text_ends_with(name, CRASH_REPORT_SUFFIX)) &&
		    (stat(path, &status) || S_ISREG(status.st_mode)))
			add_file(planner, path, folder->output);
	} else if (!file_is_same(&status, &planner->output_folder)) {
		vec_push(&planner->folders,
			 (struct batch_item){ TAKE(path),
					      join(folder->output, name) });
	}
}

static void read_folders(struct planner *planner)
{
	while (planner->folders.count) {
		struct batch_item folder =
			planner->folders.items[--planner->folders.count];
		struct dirent **entries = NULL;
		int count = scandir(folder.input, &entries, NULL, alphasort);

		if (count < 0)
			planner->batch->has_failed = error_report(
				error_from_errno("cannot read the folder %s",
						 folder.input));
		for (int i = 0; i < count; i++) {
			add_entry(planner, &folder, entries[i]->d_name);
			free(entries[i]);
		}
		free(entries);
		free(folder.input);
		free(folder.output);
	}
	vec_free(&planner->folders);
}

/* Several folders keep their names, as their files may have the same ones. */
static void add_input(struct planner *planner, const char *input,
		      const char *output, bool is_alone)
{
	AUTO_FREE char *whole = realpath(input, NULL);

	if (!whole || !is_folder(input)) {
		add_file(planner, input, output);
		return;
	}
	vec_push(&planner->folders,
		 (struct batch_item){
			 xstrdup(input),
			 is_alone ? xstrdup(output) :
				    join(output, text_basename(whole)) });
	read_folders(planner);
}

static bool has_output(const struct map_slot *slot, const void *path)
{
	return !strcmp(((struct batch_item *)slot->pointer)->output, path);
}

static bool has_input(const struct map_slot *slot, const void *path)
{
	AUTO_FREE char *own =
		realpath(((struct batch_item *)slot->pointer)->input, NULL);

	return own && !strcmp(own, path);
}

static uint64_t hash_path(const char *path)
{
	return hash_bytes(path, strlen(path), 0);
}

static struct error *refuse_clashes(struct symbolize_batch *batch)
{
	AUTO_MAP struct map outputs = { 0 };
	AUTO_MAP struct map inputs = { 0 };

	vec_for_each(item, &batch->items) {
		AUTO_FREE char *path = realpath(item->input, NULL);
		struct map_slot *slot = map_slot_for(&outputs,
						     hash_path(item->output),
						     has_output, item->output);
		const struct batch_item *other = slot->pointer;

		if (other)
			return error_usage(
				"%s and %s would both be written to %s: give their folders instead",
				other->input, item->input, item->output);
		slot->pointer = item;
		if (path)
			map_add(&inputs, hash_path(path))->pointer = item;
	}
	vec_for_each(item, &batch->items) {
		AUTO_FREE char *path = realpath(item->output, NULL);
		const struct map_slot *slot = path ? map_find(&inputs,
							      hash_path(path),
							      has_input, path) :
						     NULL;

		if (slot && slot->pointer != item &&
		    !has_input(&(struct map_slot){ .pointer = item }, path))
			return error_usage(
				"%s would be written over %s, which is to be read: choose another folder with -o",
				item->input, item->output);
	}
	return NULL;
}

struct error *symbolize_batch_plan(struct symbolize_batch *batch,
				   char *const *inputs, const char *folder,
				   enum format format)
{
	struct planner planner = { batch, format };
	bool exists = !stat(folder, &planner.output_folder);
	/* Only an extension gives the same format with either fallback. */
	bool has_extension = profile_format_from_path(folder, FORMAT_TEXT) ==
			     profile_format_from_path(folder, FORMAT_PPROF);

	if (!strcmp(folder, "-") ||
	    (exists ? !S_ISDIR(planner.output_folder.st_mode) : has_extension))
		return error_usage(
			"several profiles need a folder after -o: 'ehprof report' can then merge them");
	for (char *const *input = inputs; *input; input++)
		add_input(&planner, *input, folder, !inputs[1]);
	if (!batch->items.count)
		return error_new(
			"found no profile in %s: their names must end in .pb.gz, .pprof or .pb, or for a crash report in " CRASH_REPORT_SUFFIX,
			inputs[0]);
	return refuse_clashes(batch);
}

struct error *symbolize_batch_make_folders(const struct batch_item *item)
{
	AUTO_FREE char *path = xstrdup(item->output);

	for (char *end = strchr(path + 1, '/'); end;
	     end = strchr(end + 1, '/')) {
		*end = '\0';
		if (!is_folder(path) && mkdir(path, 0777) && errno != EEXIST)
			return error_from_errno("cannot make the folder %s",
						path);
		*end = '/';
	}
	return NULL;
}

void symbolize_batch_free(struct symbolize_batch *batch)
{
	vec_for_each(item, &batch->items) {
		free(item->input);
		free(item->output);
	}
	vec_free(&batch->items);
}
