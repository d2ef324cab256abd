// SPDX-License-Identifier: GPL-2.0-or-later
/* ehprof check: says whether a machine, a program or a process can be profiled. */
#include <limits.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "check/coverage.h"
#include "check/debug_packages.h"
#include "check/host_checks.h"
#include "cmd/commands.h"
#include "util/options.h"
#include "util/privileges.h"

struct request {
	const char *binary;
	uint32_t pid;
	bool json, help;
};

#define AT(field) .offset = offsetof(struct request, field)
static const struct option_row options[] = {
#include "cmd/check_options.def"
	{ ROW_END },
};

static bool has_sys_admin(void)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { { 0 } };

	return privileges_call(SYS_capget, sets) &&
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
	if (WITH_ANALYSIS)
		debug_packages_find(&all, (pid_t)request->pid);
	(request->json ? coverages_write_json : coverages_write_text)(&all,
								      out);
	return NULL;
}

struct error *cmd_check(int argc, char **argv, int *status)
{
	struct request request = { 0 };
	AUTO_BUF struct buf out = { 0 };

	TRY(options_parse(&(struct command_line){ options, &request }, argc,
			  argv));
	if (argc - optind + !!request.pid > 1)
		return error_usage(
			"give one BINARY or one PID: see 'ehprof check --help'");
	if (request.help)
		return options_print_help(options);
	request.binary = argv[optind];
	if (request.binary || request.pid)
		TRY(describe_code(&request, &out));
	else
		TRY(describe_machine(&request, &out, status));
	fputs(buf_text(&out), stdout);
	return NULL;
}
