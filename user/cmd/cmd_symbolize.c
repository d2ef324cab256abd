// SPDX-License-Identifier: GPL-2.0-or-later
/* ehprof symbolize: names profiles from debug files, on any machine. */
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "cmd/symbolize_batch.h"
#include "cmd/symbolize_summary.h"
#include "formats/crash_report.h"
#include "formats/profile_write.h"
#include "formats/profile_read.h"
#include "symbols/debug_dir_index.h"
#include "symbols/symbolize_profile.h"
#include "symbols/symbol_warnings.h"
#include "util/free_memory.h"
#include "util/options.h"
#include "util/output_file.h"

#define MAX_KEPT_BYTES (1U << 30)

struct job {
	const char *output, *format;
	char *sysroot;
	bool help;
	text_list debug_dirs;
	struct debug_dir_index dir_index;
	struct symbol_warnings warnings;
	struct symbols_options opts;
	struct profile_symbolizer symbolizer;
};

static void job_free(struct job *job)
{
	profile_symbolizer_free(&job->symbolizer);
	free(job->sysroot);
	vec_free(&job->debug_dirs);
	debug_dir_index_free(&job->dir_index);
	symbol_warnings_free(&job->warnings);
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

static struct error *read_input(const char *input, struct profile **profile)
{
	TRY(profile_read(input, profile));
	if ((*profile)->mappings.count <= 1 && (*profile)->samples.count)
		return error_new("%s holds no addresses: record it as pprof",
				 input);
	return NULL;
}

static struct error *index_debug_dirs(struct job *job)
{
	vec_for_each(dir, &job->debug_dirs)
		TRY(debug_dir_index_add(&job->dir_index, *dir));
	vec_push(&job->debug_dirs, NULL);
	job->opts =
		(struct symbols_options){ .dwarf = true,
					  .debug_dirs = job->debug_dirs.items,
					  .sysroot = job->sysroot,
					  .dir_index = &job->dir_index,
					  .shows_progress = true,
					  .warn = symbol_warnings_add,
					  .context = &job->warnings };
	job->symbolizer.opts = &job->opts;
	return NULL;
}

static struct error *name_and_write(struct job *job, struct profile *profile,
				    enum format format,
				    struct output_file *output)
{
	AUTO_BUF struct buf content = { 0 };

	symbolize_profile(&job->symbolizer, profile);
	TRY(profile_write(format, profile, &content));
	return output_file_write(output, &content);
}

/* A crash report stays one, whatever the format of profiles. */
static struct error *name_crash(struct job *job, const char *input,
				const char *path)
{
	CLEANUP(output_file_close_at) struct output_file *output = NULL;
	CLEANUP(crash_report_free) struct crash_report report = { 0 };

	TRY(crash_report_read(input, &report));
	TRY(output_file_open(path, &output));
	symbolize_profile(&job->symbolizer, report.stack);
	crash_report_write_stack(report.stack, &report.head);
	return output_file_write(output, &report.head);
}

static struct error *run_crash(struct job *job, const char *input)
{
	TRY(index_debug_dirs(job));
	TRY(name_crash(job, input, job->output ?: "-"));
	symbol_warnings_print(&job->warnings, SIZE_MAX);
	symbolize_summary_print(&job->symbolizer, &job->dir_index);
	return NULL;
}

static struct error *run_one(struct job *job, const char *input,
			     enum format format)
{
	CLEANUP(output_file_close_at) struct output_file *output = NULL;
	AUTO_PROFILE struct profile *profile = NULL;

	TRY(output_file_open(job->output, &output));
	if (format == FORMAT_PPROF && output_file_is_terminal(output))
		return error_usage(
			"pprof is not for a terminal: name a file with -o, or add --format folded");
	TRY(read_input(input, &profile));
	TRY(index_debug_dirs(job));
	TRY(name_and_write(job, profile, format, output));
	symbol_warnings_print(&job->warnings, SIZE_MAX);
	symbolize_summary_print(&job->symbolizer, &job->dir_index);
	return NULL;
}

static struct error *run_item(struct job *job, const struct batch_item *item,
			      enum format format)
{
	CLEANUP(output_file_close_at) struct output_file *output = NULL;
	AUTO_PROFILE struct profile *profile = NULL;

	if (crash_report_detect(item->input)) {
		TRY(symbolize_batch_make_folders(item));
		return name_crash(job, item->input, item->output);
	}
	TRY(read_input(item->input, &profile));
	TRY(symbolize_batch_make_folders(item));
	TRY(output_file_open(item->output, &output));
	return name_and_write(job, profile, format, output);
}

/* One bad profile costs only itself, and its file is left as it was. */
static struct error *run_batch(struct job *job, char *const *inputs,
			       enum format format, int *status)
{
	CLEANUP(symbolize_batch_free) struct symbolize_batch batch = { 0 };
	size_t nr_written = 0;

	TRY(symbolize_batch_plan(&batch, inputs, job->output, format));
	TRY(index_debug_dirs(job));
	job->symbolizer.spare_bytes =
		(size_t)MIN(free_memory_bytes() / 4, MAX_KEPT_BYTES);
	vec_for_each(item, &batch.items)
		nr_written += !error_report(run_item(job, item, format));
	symbol_warnings_print(&job->warnings, SIZE_MAX);
	symbolize_summary_print(&job->symbolizer, &job->dir_index);
	fprintf(stderr, "Wrote %zu of %zu profiles.\n", nr_written,
		batch.items.count);
	*status = nr_written < batch.items.count || batch.has_failed;
	return NULL;
}

struct error *cmd_symbolize(int argc, char **argv, int *status)
{
	CLEANUP(job_free) struct job job = { 0 };
	enum format format = FORMAT_PPROF;
	bool is_batch;

	TRY(options_parse(&(struct command_line){ options, &job }, argc, argv));
	if (job.help)
		return options_print_help(options);
	if (optind == argc)
		return error_usage(
			"name one profile or more: ehprof symbolize -o OUT IN...");
	is_batch = symbolize_batch_is_meant(argv + optind, job.output ?: "-");
	if (!is_batch && crash_report_detect(argv[optind]))
		return run_crash(&job, argv[optind]);
	if (!job.output)
		return error_usage("say where to write with -o FILE");
	if (job.format)
		TRY(profile_format_parse(job.format, &format));
	else if (!is_batch)
		format = profile_format_from_path(job.output, FORMAT_PPROF);
	return is_batch ? run_batch(&job, argv + optind, format, status) :
			  run_one(&job, argv[optind], format);
}
