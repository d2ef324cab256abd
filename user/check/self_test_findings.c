// SPDX-License-Identifier: GPL-2.0-or-later
/* The checks that take samples: the self-test, and which events there are. */
#include <unistd.h>

#include "check/host_checks.h"
#include "recorder/self_test.h"

#define REPORT_IT "read the end of 'dmesg', and report this output as a bug"

static void add_result(enum self_test_part part,
		       const struct self_test_result *result,
		       struct findings *out)
{
	bool tried = result->outcome != SELF_TEST_NOT_TRIED;

	if (result->outcome == SELF_TEST_PASSED) {
		findings_add(out, SEVERITY_OK, result->name, "%s",
			     result->detail);
	} else if (!tried && part != SELF_TEST_USER) {
		findings_add(out, SEVERITY_OK, result->name, "not tried: %s",
			     result->detail);
	} else if (part == SELF_TEST_PROGRAMS) {
		findings_add(out, SEVERITY_WARNING, result->name, "%s",
			     result->detail);
		findings_fix(out, "see 'ehprof check /bin/sh'");
	} else {
		bool failed = result->outcome == SELF_TEST_FAILED ||
			      part == SELF_TEST_USER;

		findings_add(out, failed ? SEVERITY_FAILED : SEVERITY_WARNING,
			     result->name, "%s", result->detail);
		if (tried && failed)
			findings_fix(out, REPORT_IT);
	}
}

static struct error *try_event(const struct event_type *event)
{
	struct recorder_options options = { .event = event,
					    .rate_hz = 1,
					    .target = EHPROF_TARGET_PROCESS,
					    .pid = getpid(),
					    .limits = &recorder_small_limits };
	struct recorder_limits limits;
	struct backend *backend;
	struct error *err;

	recorder_options_complete(&options, &limits);
	TRY(recorder_options_open_backend(&options, &limits, &backend));
	/* Only starting it tells whether a counter exists. */
	err = event->is_hardware ? backend->ops->start(backend) : NULL;
	backend->ops->close(backend);
	return err;
}

static void check_events(struct findings *out)
{
	AUTO_BUF struct buf present = { 0 }, absent = { 0 };
	const struct event_type *event;

	for (size_t i = 0; (event = event_type_at(i)); i++) {
		struct error *err = try_event(event);
		struct buf *list = err ? &absent : &present;

		buf_printf(list, "%s%s", list->size ? ", " : "", event->name);
		error_free(err);
	}
	findings_add(out, SEVERITY_OK, "events", "%s%s%s", buf_text(&present),
		     absent.size ? "; this machine lacks " : "",
		     buf_text(&absent));
}

void check_self_test(struct findings *out)
{
	struct self_test_result results[SELF_TEST_NR_PARTS];

	self_test_run(~0U,
		      &(struct recorder_options){ .choice = BACKEND_MODULE },
		      results);
	add_result(SELF_TEST_USER, &results[SELF_TEST_USER], out);
	if (findings_failed(out))
		return;
	for (int part = SELF_TEST_USER + 1; part < SELF_TEST_NR_PARTS; part++)
		add_result(part, &results[part], out);
	check_events(out);
}
