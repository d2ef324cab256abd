// SPDX-License-Identifier: GPL-2.0-or-later
/* ehprof top: the hottest functions and a flame graph, in a terminal. */
#include <unistd.h>

#include "cmd/commands.h"
#include "cmd/target_options.h"
#include "top/top.h"
#include "util/options.h"

#define DEFAULT_SECONDS 10

struct request {
	struct recorder_options recorder;
	struct target_options target;
	uint32_t seconds;
	const char *file;
	bool help;
};

static void request_free(struct request *request)
{
	target_options_free(&request->target);
}

static struct error *set_event(const struct assignment *to)
{
	return event_type_find(to->value, to->field);
}

#define AT(field) .offset = offsetof(struct request, field)
static const struct option_row options[] = {
#include "cmd/top_options.def"
	{ ROW_END },
};

static struct error *check_request(int argc, char **argv,
				   struct request *request)
{
	bool live = request->target.all ||
		    target_options_name_any(&request->target) ||
		    request->seconds || request->recorder.rate_hz ||
		    request->recorder.event || request->recorder.choice;

	if (request->recorder.event && request->recorder.event->is_heap)
		return error_usage(
			"top cannot follow a heap: run 'ehprof record -e heap', and give top the file");
	if (argc - optind > 1)
		return error_usage(
			"top takes one file: merge several with 'ehprof report -o all.pb.gz'");
	request->file = argv[optind];
	if (request->file && live)
		return error_usage(
			"targets, -F, -e and -w are for a live view, not for a file");
	if (request->file && !strcmp(request->file, "-"))
		return error_usage(
			"top reads keys from standard input: name a file");
	request->recorder.may_narrow = !request->target.all;
	request->seconds = request->seconds ?: DEFAULT_SECONDS;
	return target_options_apply(&request->target, &request->recorder);
}

static struct error *run(const struct request *request)
{
#if WITH_NCURSES
	CLEANUP(top_input_close_at) struct top_input *input = NULL;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_new(
			"top needs a terminal: for text, use 'ehprof report'");
	if (request->file)
		TRY(top_input_open_file(request->file, &input));
	else
		TRY(top_input_open_live(&request->recorder, request->seconds,
					&input));
	return top_run(input);
#else
	return error_not_built("top", "NCURSES");
#endif
}

struct error *cmd_top(int argc, char **argv, int *status)
{
	CLEANUP(request_free) struct request request = { 0 };

	TRY(options_parse(&(struct command_line){ options, &request }, argc,
			  argv));
	if (request.help)
		return options_print_help(options);
	TRY(check_request(argc, argv, &request));
	return run(&request);
}
