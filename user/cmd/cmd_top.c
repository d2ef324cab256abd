// SPDX-License-Identifier: GPL-2.0-or-later
/* ehprof top: the hottest functions and a flame graph, in a terminal. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "top/top.h"
#include "util/options.h"

#define DEFAULT_SECONDS 10

static const char help[] =
	"Usage: ehprof top [OPTION]... [-p PID | FILE]\n"
	"Watch the hottest functions of the machine or of a process, or look through\n"
	"a saved profile. Tab shows a flame graph, and ? lists the keys.\n"
	"\nOptions, for a live view:\n"
	"  -p, --pid PID         one process, rather than the whole machine\n"
	"  -F, --frequency HZ    samples a second on each CPU\n"
	"  -e, --event EVENT     what to sample, as for 'ehprof record'\n"
	"  -w, --window SECONDS  how far back the view reaches (default: 10)\n"
	"\nExamples:\n"
	"  sudo ehprof top\n"
	"  sudo ehprof top -p $(pidof -s nginx)\n"
	"  ehprof top cpu.pb.gz\n";

static const struct option options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "frequency", required_argument, NULL, 'F' },
	{ "event", required_argument, NULL, 'e' },
	{ "window", required_argument, NULL, 'w' },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct request {
	struct recorder_options recorder;
	uint64_t pid, rate_hz, seconds;
	const char *file;
	bool help;
};

static struct error *take_option(struct request *request, int option)
{
	switch (option) {
	case 'p':
		return parse_number("-p", optarg, 1, INT_MAX, &request->pid);
	case 'F':
		return parse_number("-F", optarg, 1, EHPROF_MAX_RATE_HZ,
				    &request->rate_hz);
	case 'e':
		return event_type_find(optarg, &request->recorder.event);
	case 'w':
		return parse_number("--window", optarg, 1,
				    TOP_INPUT_MAX_SECONDS, &request->seconds);
	default:
		request->help = true;
		return NULL;
	}
}

static struct error *parse_request(int argc, char **argv,
				   struct request *request)
{
	bool live = false;

	for (;; live = true) {
		int option;

		TRY(options_next(argc, argv, options, false, &option));
		if (option < 0)
			break;
		TRY(take_option(request, option));
	}
	if (request->help)
		return NULL;
	if (argc - optind > 1)
		return error_usage(
			"top takes one file: merge several with 'ehprof report -o all.pb.gz'");
	request->file = argv[optind];
	if (request->file && live)
		return error_usage(
			"-p, -F, -e and -w are for a live view, not for a file");
	if (request->file && !strcmp(request->file, "-"))
		return error_usage(
			"top reads keys from standard input: name a file");
	request->recorder.target = request->pid ? EHPROF_TARGET_PROCESS :
						  EHPROF_TARGET_MACHINE;
	request->recorder.pid = (pid_t)request->pid;
	request->recorder.rate_hz = (uint32_t)request->rate_hz;
	return NULL;
}

#if WITH_NCURSES
static struct error *run(const struct request *request)
{
	CLEANUP(top_input_close_at) struct top_input *input = NULL;

	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_new(
			"top needs a terminal: for text, use 'ehprof report'");
	if (request->file)
		TRY(top_input_open_file(request->file, &input));
	else
		TRY(top_input_open_live(&request->recorder,
					(uint32_t)request->seconds, &input));
	return top_run(input);
}
#else
static struct error *run(const struct request *request)
{
	return error_not_built("top", "NCURSES");
}
#endif

struct error *cmd_top(int argc, char **argv, int *status)
{
	struct request request = { .seconds = DEFAULT_SECONDS };

	TRY(parse_request(argc, argv, &request));
	if (!request.help)
		return run(&request);
	fputs(help, stdout);
	return NULL;
}
