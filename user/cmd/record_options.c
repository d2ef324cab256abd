// SPDX-License-Identifier: GPL-2.0-or-later
/* The command line of `ehprof record`. */
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/cmd_record.h"
#include "util/options.h"

static const char help[] =
	"Usage: ehprof record [OPTION]... [-a | -p PID] [-- COMMAND [ARG]...]\n"
	"Profile a command with its children, a process or the whole machine.\n"
	"Recording ends with the command or the process, after -d, or on Ctrl-C.\n"
	"\n"
	"Options:\n"
	"  -a, --all                 profile the whole machine\n"
	"  -p, --pid PID             profile this process and its threads\n"
	"  -d, --duration SECONDS    stop after this long, and end the command\n"
	"  -F, --frequency HZ        samples a second on each CPU (997)\n"
	"  -e, --event EVENT         cpu-clock (the default), off-cpu, page-faults,\n"
	"                            cycles, instructions, cache-references,\n"
	"                            cache-misses, branches or branch-misses\n"
	"  -o, --output FILE         where to write (ehprof.pb.gz); - is stdout\n"
	"      --format FORMAT       pprof, folded, html or text; by default the\n"
	"                            file's extension decides\n"
	"      --no-symbols          write only addresses, for 'ehprof symbolize'\n"
	"      --no-dwarf            leave out files, lines and inlined frames\n"
	"      --no-derive           do not derive unwind rules from machine code\n"
	"      --debug-dir DIR       also look here for debug files; may be repeated\n"
	"      --kernel-memory SIZE  cap the module's memory (8M on 2 CPUs)\n"
	"      --max-overhead PERCENT\n"
	"                            lower the rate above this share of a CPU (20)\n"
	"      --stats FILE          also write the counters, as JSON\n"
	"  -q, --quiet               print no progress and no summary\n"
	"  -h, --help                print this help\n"
	"\n"
	"Examples:\n"
	"  sudo ehprof record -o flame.html -- make -j4\n"
	"  sudo ehprof record -p 1234 -d 30 && go tool pprof -top ehprof.pb.gz\n"
	"  sudo ehprof record -a -d 10 -e off-cpu --format folded -o -\n";

enum {
	OPTION_FORMAT = 256,
	OPTION_NO_SYMBOLS,
	OPTION_NO_DWARF,
	OPTION_NO_DERIVE,
	OPTION_DEBUG_DIR,
	OPTION_KERNEL_MEMORY,
	OPTION_MAX_OVERHEAD,
	OPTION_STATS,
};

static const struct option options[] = {
	{ "all", no_argument, NULL, 'a' },
	{ "pid", required_argument, NULL, 'p' },
	{ "duration", required_argument, NULL, 'd' },
	{ "frequency", required_argument, NULL, 'F' },
	{ "event", required_argument, NULL, 'e' },
	{ "output", required_argument, NULL, 'o' },
	{ "format", required_argument, NULL, OPTION_FORMAT },
	{ "no-symbols", no_argument, NULL, OPTION_NO_SYMBOLS },
	{ "no-dwarf", no_argument, NULL, OPTION_NO_DWARF },
	{ "no-derive", no_argument, NULL, OPTION_NO_DERIVE },
	{ "debug-dir", required_argument, NULL, OPTION_DEBUG_DIR },
	{ "kernel-memory", required_argument, NULL, OPTION_KERNEL_MEMORY },
	{ "max-overhead", required_argument, NULL, OPTION_MAX_OVERHEAD },
	{ "stats", required_argument, NULL, OPTION_STATS },
	{ "quiet", no_argument, NULL, 'q' },
	{ "help", no_argument, NULL, 'h' },
	{ NULL, 0, NULL, 0 },
};

struct choices {
	bool all, has_format;
	uint32_t pid;
};

static struct error *parse_count(const char *name, uint32_t most, uint32_t *out)
{
	uint64_t number;

	TRY(parse_number(name, optarg, 1, most, &number));
	*out = (uint32_t)number;
	return NULL;
}

static struct error *apply(int option, struct record_options *opts,
			   struct choices *choices)
{
	struct recorder_options *recorder = &opts->recorder;

	switch (option) {
	case 'p':
		if (choices->pid)
			return error_usage(
				"-p takes one process: use -a for more");
		return parse_count("-p", INT_MAX, &choices->pid);
	case 'd':
		return parse_duration("-d", optarg, &opts->duration_ns);
	case 'F':
		return parse_count("-F", EHPROF_MAX_RATE_HZ,
				   &recorder->rate_hz);
	case 'e':
		return event_type_find(optarg, &recorder->event);
	case OPTION_FORMAT:
		choices->has_format = true;
		return profile_format_parse(optarg, &opts->format);
	case OPTION_KERNEL_MEMORY:
		return parse_size("--kernel-memory", optarg, 1u << 20,
				  EHPROF_MAX_MEMORY, &recorder->kernel_memory);
	case OPTION_MAX_OVERHEAD:
		return parse_count("--max-overhead",
				   EHPROF_MAX_OVERHEAD_PERCENT,
				   &recorder->max_overhead_percent);
	case OPTION_DEBUG_DIR:
		if (access(optarg, X_OK))
			return error_from_errno("cannot use --debug-dir %s",
						optarg);
		vec_push(&opts->debug_dirs, optarg);
		break;
	case 'o':
		opts->output = optarg;
		break;
	case OPTION_STATS:
		opts->stats = optarg;
		break;
	default:
		choices->all |= option == 'a';
		opts->quiet |= option == 'q';
		opts->help |= option == 'h';
		recorder->no_symbols |= option == OPTION_NO_SYMBOLS;
		recorder->no_derive |= option == OPTION_NO_DERIVE;
		recorder->symbols.dwarf &= option != OPTION_NO_DWARF;
	}
	return NULL;
}

static struct error *choose_target(struct record_options *opts,
				   const struct choices *choices)
{
	struct recorder_options *recorder = &opts->recorder;

	if (choices->all && choices->pid)
		return error_usage("-a and -p exclude each other: give one");
	if (choices->all) {
		recorder->target = EHPROF_TARGET_MACHINE;
	} else if (choices->pid) {
		recorder->target = EHPROF_TARGET_PROCESS;
		recorder->pid = (pid_t)choices->pid;
	} else if (opts->command) {
		recorder->target = EHPROF_TARGET_DESCENDANTS;
		recorder->pid = getpid();
	} else {
		return error_usage(
			"nothing to profile: give -a, -p PID or -- COMMAND");
	}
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
	};
	struct choices choices = { 0 };

	opts->recorder.symbols.dwarf = WITH_DWARF;
	for (;;) {
		int option;

		TRY(options_next(argc, argv, options, true, &option));
		if (option < 0)
			break;
		TRY(apply(option, opts, &choices));
	}
	if (opts->help) {
		fputs(help, stdout);
		return NULL;
	}
	if (optind < argc)
		opts->command = argv + optind;
	if (!choices.has_format)
		opts->format =
			profile_format_from_path(opts->output, FORMAT_PPROF);
	if (!opts->output)
		opts->output = default_outputs[opts->format];
	vec_push(&opts->debug_dirs, NULL);
	opts->recorder.symbols.debug_dirs = opts->debug_dirs.items;
	return choose_target(opts, &choices);
}

void record_options_free(struct record_options *opts)
{
	vec_free(&opts->debug_dirs);
}
