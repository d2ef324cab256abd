// SPDX-License-Identifier: GPL-2.0-or-later
/* ehprof check: says whether a machine, a program or a process can be profiled. */
#include <limits.h>
#include <linux/capability.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "check/coverage.h"
#include "check/host_checks.h"
#include "cmd/commands.h"
#include "util/options.h"

static const char help[] =
	"Usage: ehprof check [--json] [BINARY | -p PID]\n"
	"Say whether this machine can be profiled and, if not, what to do.\n"
	"It changes nothing, and ends by sampling a known stack for a second.\n"
	"The exit status is 1 if a check failed.\n"
	"\n"
	"With BINARY or PID, say instead how much of the code has unwind tables, rules\n"
	"derived from its instructions, and names, and which flags would mend that.\n"
	"This needs no module.\n"
	"\n"
	"  -p, --pid PID  look at a process's program and libraries\n"
	"      --json     write JSON\n"
	"  -h, --help     show this text\n"
	"\nExamples:\n"
	"  sudo ehprof check\n"
	"  ehprof check ./server\n"
	"  sudo ehprof check --json -p 1234\n";

enum {
	OPTION_JSON = 256
};

static const struct option options[] = {
	{ "pid", required_argument, NULL, 'p' },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "help", no_argument, NULL, 'h' },
	{ 0 },
};

struct request {
	const char *binary;
	uint64_t pid;
	bool json, help;
};

static struct error *parse(int argc, char **argv, struct request *request)
{
	for (;;) {
		int option;

		TRY(options_next(argc, argv, options, 0, &option));
		if (option == -1)
			break;
		if (option == 'p')
			TRY(parse_number("--pid", optarg, 1, INT_MAX,
					 &request->pid));
		request->json |= option == OPTION_JSON;
		request->help |= option == 'h';
	}
	if (argc - optind + !!request->pid > 1)
		return error_usage(
			"give one BINARY or one PID: see 'ehprof check --help'");
	request->binary = argv[optind];
	return NULL;
}

static bool has_sys_admin(void)
{
	struct __user_cap_header_struct header = {
		.version = _LINUX_CAPABILITY_VERSION_3
	};
	struct __user_cap_data_struct sets[2] = { { 0 } };

	return !syscall(SYS_capget, &header, sets) &&
	       (sets[0].effective & CAP_TO_MASK(CAP_SYS_ADMIN));
}

static struct error *describe_machine(const struct request *request,
				      struct buf *out, int *status)
{
	CLEANUP(findings_free) struct findings findings = { 0 };
	struct utsname names;
	const struct host sys = { "", names.release, has_sys_admin() };

	if (uname(&names))
		return error_from_errno("cannot read the kernel's release");
	check_machine(&sys, &findings);
	if (!findings_failed(&findings))
		check_self_test(&findings);
	(request->json ? findings_write_json : findings_write_text)(&findings,
								    out);
	*status = findings_failed(&findings);
	return NULL;
}

static struct error *describe_code(const struct request *request,
				   struct buf *out)
{
	CLEANUP(coverages_free) struct coverages all = { 0 };

	TRY(request->binary ? coverages_add_file(&all, request->binary) :
			      coverages_add_process(&all, (pid_t)request->pid));
	(request->json ? coverages_write_json : coverages_write_text)(&all,
								      out);
	return NULL;
}

struct error *cmd_check(int argc, char **argv, int *status)
{
	struct request request = { 0 };
	AUTO_BUF struct buf out = { 0 };

	TRY(parse(argc, argv, &request));
	if (request.help)
		buf_add_text(&out, help);
	else if (request.binary || request.pid)
		TRY(describe_code(&request, &out));
	else
		TRY(describe_machine(&request, &out, status));
	fputs(buf_text(&out), stdout);
	return NULL;
}
