// SPDX-License-Identifier: GPL-2.0-or-later
/* ehprof symbolize: names a profile from debug files, on any machine. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "formats/profile_write.h"
#include "formats/profile_read.h"
#include "symbols/debug_dir_index.h"
#include "symbols/symbolize_profile.h"
#include "symbols/symbol_warnings.h"
#include "util/options.h"
#include "util/output_file.h"
#include "util/text.h"

#define MAX_LISTED_FILES 8

struct job {
	const char *input, *output, *format;
	char *sysroot;
	bool help;
	text_list debug_dirs;
	struct debug_dir_index dir_index;
	struct symbol_warnings warnings;
	struct symbolize_results outcomes;
};

static void job_free(struct job *job)
{
	free(job->sysroot);
	vec_free(&job->debug_dirs);
	debug_dir_index_free(&job->dir_index);
	symbol_warnings_free(&job->warnings);
	vec_free(&job->outcomes.all);
}

static struct error *set_sysroot(const struct assignment *to)
{
	struct job *job = to->target;
	const char *path = to->value;
	struct stat status;

	free(job->sysroot);
	job->sysroot = realpath(path, NULL);
	if (!job->sysroot || stat(job->sysroot, &status))
		return error_from_errno("cannot open the sysroot %s", path);
	if (!S_ISDIR(status.st_mode))
		return error_new("the sysroot %s is not a folder", path);
	return NULL;
}

#define AT(field) .offset = offsetof(struct job, field)
static const struct option_row options[] = {
#include "cmd/symbolize_options.def"
	{ ROW_END },
};

static void add_unnamed(struct buf *out, const struct symbolize_result *outcome)
{
	buf_printf(out, "%8zu  ", outcome->nr_unnamed);
	text_add_printable(out, outcome->file);
	if (outcome->found) {
		buf_add_text(out,
			     ": no symbol there; it needs its debug file\n");
	} else if (*outcome->identity) {
		buf_add_text(out, ": found no file with the id ");
		text_add_printable(out, outcome->identity);
		buf_add_char(out, '\n');
	} else {
		buf_add_text(out,
			     ": the profile has no id to find its file by\n");
	}
}

static void add_unmatched(struct buf *out,
			  const struct debug_dir_index *dir_index)
{
	size_t count = 0;

	for (size_t i = 0; i < dir_index->files.count; i++) {
		const struct indexed_file *file = &dir_index->files.items[i];

		if (file->is_explained || file->is_split ||
		    count++ >= MAX_LISTED_FILES)
			continue;
		if (count == 1)
			buf_add_text(
				out,
				"Refused, as they match nothing in the profile:\n");
		buf_add_text(out, "  ");
		text_add_printable(out, file->path);
		buf_add_char(out, '\n');
	}
	if (count > MAX_LISTED_FILES)
		buf_printf(out, "  and %zu more\n", count - MAX_LISTED_FILES);
}

static int most_unnamed_first(const void *left, const void *right)
{
	const struct symbolize_result *a = left, *b = right;

	if (a->nr_unnamed != b->nr_unnamed)
		return COMPARE(b->nr_unnamed, a->nr_unnamed);
	return strcmp(a->file, b->file);
}

static void summarize(struct job *job)
{
	size_t total = 0, unnamed = 0, improved = 0;
	AUTO_BUF struct buf out = { 0 };

	vec_sort(&job->outcomes.all, most_unnamed_first);
	vec_for_each(outcome, &job->outcomes.all) {
		total += outcome->nr_addresses;
		unnamed += outcome->nr_unnamed;
		improved += outcome->nr_improved;
	}
	buf_printf(&out, "Named %zu of %zu addresses", improved, total);
	if (total - unnamed > improved)
		buf_printf(&out, "; %zu keep the names they had",
			   total - unnamed - improved);
	buf_add_text(&out, unnamed ? ". Still unnamed:\n" : ".\n");
	vec_for_each(outcome, &job->outcomes.all) {
		if (outcome->nr_unnamed)
			add_unnamed(&out, outcome);
	}
	if (unnamed)
		add_unmatched(&out, &job->dir_index);
	fputs(out.data, stderr);
}

static struct error *run(struct job *job)
{
	enum format format =
		profile_format_from_path(job->output, FORMAT_PPROF);
	CLEANUP(output_file_close_at) struct output_file *output = NULL;
	AUTO_PROFILE struct profile *profile = NULL;
	AUTO_BUF struct buf content = { 0 };
	struct symbols_options opts = { .dwarf = true,
					.sysroot = job->sysroot,
					.dir_index = &job->dir_index,
					.shows_progress = true,
					.warn = symbol_warnings_add,
					.context = &job->warnings };

	if (job->format)
		TRY(profile_format_parse(job->format, &format));
	TRY(output_file_open(job->output, &output));
	if (format == FORMAT_PPROF && output_file_is_terminal(output))
		return error_usage(
			"pprof is not for a terminal: name a file with -o, or add --format folded");
	TRY(profile_read(job->input, &profile));
	if (profile->mappings.count <= 1 && profile->samples.count)
		return error_new("%s holds no addresses: record it as pprof",
				 job->input);
	vec_for_each(dir, &job->debug_dirs)
		TRY(debug_dir_index_add(&job->dir_index, *dir));
	vec_push(&job->debug_dirs, NULL);
	opts.debug_dirs = job->debug_dirs.items;

	symbolize_profile(profile, &opts, &job->outcomes);
	symbol_warnings_print(&job->warnings, SIZE_MAX);
	TRY(profile_write(format, profile, &content));
	TRY(output_file_write(output, &content));
	summarize(job);
	return NULL;
}

struct error *cmd_symbolize(int argc, char **argv, int *status)
{
	CLEANUP(job_free) struct job job = { 0 };

	TRY(options_parse(&(struct command_line){ options, &job }, argc, argv));
	if (job.help)
		return options_print_help(options);
	if (argc - optind != 1)
		return error_usage(
			"name one profile: ehprof symbolize -o OUT IN");
	if (!job.output)
		return error_usage("say where to write with -o FILE");
	job.input = argv[optind];
	return run(&job);
}
