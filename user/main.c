// SPDX-License-Identifier: GPL-2.0-or-later
/* Picks the subcommand, and turns its error into a line and an exit status. */
#include <stdio.h>

#include "cmd/commands.h"
#include "ehprof/ioctl.h"
#include "util/text.h"

static const struct command {
	const char *name;
	command_fn *run;
	const char *summary;
} commands[] = {
	{ "record", cmd_record, "profile a command, a process or the machine" },
	{ "dump", cmd_dump, "show every thread's stack now, and deadlocks" },
	{ "serve", cmd_serve, "profile without a break, and send the results" },
	{ "snapshot", cmd_snapshot, "save the service's last minutes" },
	{ "top", cmd_top, "watch the hottest functions in a terminal" },
	{ "report", cmd_report, "turn profiles into tables and flame graphs" },
	{ "symbolize", cmd_symbolize, "name a profile from debug files" },
	{ "check", cmd_check, "say whether this machine can be profiled" },
};

static void print_help(FILE *stream)
{
	fputs("Usage: ehprof COMMAND [OPTION]...\n"
	      "Profile Linux programs with whole stacks, without eBPF or frame pointers.\n"
	      "\nCommands:\n",
	      stream);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		fprintf(stream, "  %-10s %s\n", commands[i].name,
			commands[i].summary);
	fputs("\nExamples:\n"
	      "  sudo ehprof record -o flame.html -- make\n"
	      "  sudo ehprof serve --pyroscope http://localhost:4040\n"
	      "\n'ehprof COMMAND --help' describes a command, and 'ehprof --version' this build.\n",
	      stream);
}

static struct error *dispatch(int argc, char **argv, int *status)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(argv[0], commands[i].name))
			return commands[i].run(argc, argv, status);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (text_typo_distance(argv[0], commands[i].name) >= 0)
			return error_usage(
				"unknown command '%s': did you mean '%s'?",
				argv[0], commands[i].name);
	return error_usage("unknown %s '%s': see 'ehprof --help'",
			   argv[0][0] == '-' ? "flag" : "command", argv[0]);
}

static bool is_either(const char *word, const char *one, const char *other)
{
	return !strcmp(word, one) || !strcmp(word, other);
}

int main(int argc, char **argv)
{
	struct error *err = NULL;
	int status = 0;

	if (argc < 2) {
		print_help(stderr);
		return EXIT_USAGE;
	}
	if (!strcmp(argv[1], "help") && argc > 2) {
		char flag[] = "--help", *words[] = { argv[2], flag, NULL };

		err = dispatch(2, words, &status);
	} else if (!strcmp(argv[1], "help") ||
		   is_either(argv[1], "--help", "-h")) {
		print_help(stdout);
	} else if (is_either(argv[1], "--version", "-V")) {
		printf("ehprof %s (device ABI %d)\n", EHPROF_VERSION,
		       EHPROF_ABI_VERSION);
	} else {
		err = dispatch(argc - 1, argv + 1, &status);
	}
	if (!err && fflush(stdout))
		err = error_from_errno("cannot write to stdout");
	return err ? error_report(err) : status;
}
