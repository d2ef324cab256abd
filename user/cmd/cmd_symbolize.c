// SPDX-License-Identifier: GPL-2.0-or-later
/* ehprof symbolize: names a profile from debug files, on any machine. */
#include <stdio.h>
#include <sys/stat.h>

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

static const char help[] =
	"Usage: ehprof symbolize [OPTION]... -o OUT IN\n"
	"Add function names, lines and inlined frames to the pprof profile IN.\n"
	"It may come from any machine and architecture.\n"
	"\n"
	"  -o, --output FILE    where to write; '-' is standard output\n"
	"      --format FORMAT  pprof, folded, html or text (default: by the extension\n"
	"                       of FILE, else pprof)\n"
	"      --debug-dir DIR  a folder of programs, debug files, vmlinux and modules,\n"
	"                       under any names; may be repeated\n"
	"      --sysroot DIR    a copy of the profiled machine's root folder\n"
	"  -h, --help           show this text\n"
	"\n"
	"This machine's own files, /usr/lib/debug and the servers in DEBUGINFOD_URLS\n"
	"are searched too. A file is used only if it is the build that was profiled.\n"
	"\n"
	"Examples:\n"
	"  ehprof symbolize --debug-dir build/ -o named.pb.gz raw.pb.gz\n"
	"  ehprof symbolize --sysroot output/staging -o flame.html raw.pb.gz\n";

enum {
	OPTION_FORMAT = 256,
	OPTION_DEBUG_DIR,
	OPTION_SYSROOT
};

static const struct option options[] = {
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "sysroot", required_argument, NULL, OPTION_SYSROOT },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct job {
	const char *input, *output, *format;
	char *sysroot;
	bool wants_help;
	VEC(const char *) debug_dirs;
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

static struct error *set_sysroot(struct job *job, const char *path)
{
	struct stat status;

	free(job->sysroot);
	job->sysroot = realpath(path, NULL);
	if (!job->sysroot || stat(job->sysroot, &status))
		return error_from_errno("cannot open the sysroot %s", path);
	if (!S_ISDIR(status.st_mode))
		return error_new("the sysroot %s is not a folder", path);
	return NULL;
}

static struct error *parse(int argc, char **argv, struct job *job)
{
	int option;

	do {
		TRY(options_next(argc, argv, options, false, &option));
		if (option == 'o')
			job->output = optarg;
		else if (option == OPTION_FORMAT)
			job->format = optarg;
		else if (option == OPTION_DEBUG_DIR)
			vec_push(&job->debug_dirs, optarg);
		else if (option == OPTION_SYSROOT)
			TRY(set_sysroot(job, optarg));
		job->wants_help = option == 'h';
	} while (option != -1 && !job->wants_help);

	if (job->wants_help)
		return NULL;
	if (argc - optind != 1)
		return error_usage(
			"name one profile: ehprof symbolize -o OUT IN");
	if (!job->output)
		return error_usage("say where to write with -o FILE");
	job->input = argv[optind];
	return NULL;
}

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

	TRY(parse(argc, argv, &job));
	if (!job.wants_help)
		return run(&job);
	fputs(help, stdout);
	return NULL;
}
