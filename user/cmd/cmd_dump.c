// SPDX-License-Identifier: GPL-2.0-or-later
/* `ehprof dump`: every thread's stack, now. */
#include <stdio.h>
#include <unistd.h>

#include "cmd/cmd_record.h"
#include "cmd/commands.h"
#include "recorder/threads/thread_dump.h"
#include "symbols/symbol_warnings.h"
#include "util/output_file.h"
#include "util/privileges.h"
#include "util/text.h"

/* Of the timer, which runs only if a thread is on a CPU. */
#define RATE_HZ 97
#define MAX_SYMBOL_WARNINGS 8

/* To write into the user's folder and hand over the file. */
#define CAPABILITIES (1 << CAP_DAC_OVERRIDE | 1 << CAP_CHOWN | 1 << CAP_FOWNER)

struct request {
	struct recorder_options recorder;
	struct target_options target;
	text_list debug_dirs;
	const char *output, *format_name;
	enum format format;
	bool help;

	struct output_file *file;
	struct recorder *rec;
};

/* Never freed, since a loader thread that is stuck may outlive the dump. */
static struct symbol_warnings warnings;

#define AT(field) .offset = offsetof(struct request, field)
static const struct option_row options[] = {
#include "cmd/dump_options.def"
	{ ROW_END },
};

static void request_free(struct request *request)
{
	recorder_close(request->rec);
	output_file_close(request->file);
	target_options_free(&request->target);
	vec_free(&request->debug_dirs);
}

static struct error *add_operand(struct request *request, char *word)
{
	const struct assignment to = { .field = &request->target,
				       .blame = "a pid",
				       .value = word };

	return word[strspn(word, "0123456789,")] ?
		       target_options_add_name(&to) :
		       target_options_add_pids(&to);
}

static struct error *choose_format(struct request *request)
{
	const char *name = request->format_name;
	bool is_pprof = text_ends_with(request->output, ".gz") ||
			text_ends_with(request->output, ".pb") ||
			text_ends_with(request->output, ".pprof");

	request->format = profile_format_from_path(
		request->output, is_pprof ? FORMAT_PPROF : FORMAT_TEXT);
	if (name)
		TRY(profile_format_parse(name, &request->format));
	if (request->format > FORMAT_TEXT)
		return error_usage(
			"a dump cannot be written as '%s': use --format text, folded, pprof or html",
			name ?: request->output);
	return NULL;
}

static struct error *complete(struct request *request, char **operands)
{
	struct recorder_options *recorder = &request->recorder;

	while (*operands)
		TRY(add_operand(request, *operands++));
	if (!request->target.all && !target_options_name_any(&request->target))
		return error_usage(
			"nothing to dump: give -a, -p PID, --process NAME or --cgroup PATH");
	TRY(choose_format(request));
	vec_push(&request->debug_dirs, NULL);
	recorder->symbols.debug_dirs = request->debug_dirs.items;
	recorder->symbols.warn = symbol_warnings_add;
	recorder->symbols.context = &warnings;
	return target_options_apply(&request->target, recorder);
}

static struct error *save(const struct request *request,
			  const struct thread_dump *dump)
{
	AUTO_FREE char *hint = target_options_hint(&request->target);
	AUTO_BUF struct buf content = { 0 }, notes = { 0 };

	if (request->format == FORMAT_TEXT) {
		thread_dump_write_text(dump, &content);
	} else {
		TRY(profile_write(request->format, dump->profile, &content));
		thread_dump_write_deadlocks(dump, &notes);
	}
	TRY(output_file_write(request->file, &content));
	if (hint)
		buf_printf(&notes, "ehprof: note: %s\n", hint);
	for (const char *more; (more = recorder_next_hint(request->rec));)
		buf_printf(&notes, "ehprof: note: %s\n", more);
	fputs(buf_text(&notes), stderr);
	symbol_warnings_print(&warnings, MAX_SYMBOL_WARNINGS);
	return NULL;
}

struct error *cmd_dump(int argc, char **argv, int *status)
{
	CLEANUP(request_free)
	struct request request = { .recorder = { .rate_hz = RATE_HZ,
						 .symbols.dwarf = WITH_DWARF,
						 .only_dumps = true },
				   .output = "-" };
	CLEANUP(thread_dump_free_at) struct thread_dump *dump = NULL;

	TRY(options_parse(&(struct command_line){ options, &request }, argc,
			  argv));
	if (request.help)
		return options_print_help(options);
	TRY(complete(&request, argv + optind));
	TRY(output_file_open(request.output, &request.file));
	if (request.format == FORMAT_PPROF &&
	    output_file_is_terminal(request.file))
		return error_usage(
			"pprof is binary and the output is a terminal: give -o FILE, or --format text");
	TRY(recorder_open(&request.recorder, &request.rec));
	TRY(privileges_drop(CAPABILITIES));
	TRY(recorder_dump(request.rec,
			  &(struct dump_options){ .starts_timer = true },
			  &dump));
	recorder_stop(request.rec);
	return save(&request, dump);
}
