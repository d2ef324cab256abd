// SPDX-License-Identifier: GPL-2.0-or-later
/* The command line of `ehprof record`. */
#include <unistd.h>

#include "cmd/cmd_record.h"

static struct error *set_event(const struct assignment *to)
{
	return event_type_find(to->value, to->field);
}

static struct error *set_format(const struct assignment *to)
{
	struct record_options *opts = to->target;

	opts->has_format = true;
	return profile_format_parse(to->value, &opts->format);
}

struct error *record_options_add_debug_dir(const struct assignment *to)
{
	if (access(to->value, X_OK))
		return error_from_errno("cannot use --debug-dir %s", to->value);
	return options_add_text(to);
}

#define AT(field) .offset = offsetof(struct record_options, field)
static const struct option_row options[] = {
#include "cmd/record_options.def"
	{ ROW_END },
};

static struct error *choose_target(struct record_options *opts)
{
	struct recorder_options *recorder = &opts->recorder;

	TRY(target_options_apply(&opts->target, recorder));
	if (opts->target.all || recorder->targets)
		return NULL;
	if (!opts->command)
		return error_usage(
			"nothing to profile: give -a, -p PID or -- COMMAND, or else --process NAME or --cgroup PATH");
	recorder->target = EHPROF_TARGET_DESCENDANTS;
	recorder->pid = getpid();
	return NULL;
}

struct error *record_options_parse(int argc, char **argv,
				   struct record_options *opts)
{
	static const char *const default_outputs[] = {
		[FORMAT_PPROF] = "ehprof.pb.gz",
		[FORMAT_FOLDED] = "ehprof.folded",
		[FORMAT_HTML] = "ehprof.html",
		[FORMAT_TEXT] = "ehprof.txt",
		[FORMAT_FIREFOX] = "ehprof.json",
	};
	const struct command_line line = { options, opts,
					   .stops_at_operand = true };

	opts->recorder.symbols.dwarf = WITH_DWARF;
	TRY(options_parse(&line, argc, argv));
	if (opts->help)
		return options_print_help(options);
	if (opts->recorder.min_wait_ns &&
	    !(opts->recorder.event && opts->recorder.event->is_wait))
		return error_usage("--min-wait is for waits: add -e off-cpu");
	if (opts->recorder.min_wait_ns > RECORDER_MAX_MIN_WAIT_NS)
		return error_usage("--min-wait can be at most an hour");
	if (opts->recorder.heap_rate && !records_heap(opts))
		return error_usage("--heap-rate needs -e heap");
	if (opts->recorder.rate_hz && records_heap(opts))
		return error_usage(
			"-e heap samples by bytes: give --heap-rate, not -F");
	if (optind < argc)
		opts->command = argv + optind;
	if (!opts->has_format)
		opts->format =
			profile_format_from_path(opts->output, FORMAT_PPROF);
	if (!opts->output)
		opts->output = default_outputs[opts->format];
	vec_push(&opts->debug_dirs, NULL);
	opts->recorder.symbols.debug_dirs = opts->debug_dirs.items;
	return choose_target(opts);
}
