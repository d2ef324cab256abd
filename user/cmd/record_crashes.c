// SPDX-License-Identifier: GPL-2.0-or-later
/* Collects the crashes of what `ehprof record` profiles. */
#include "cmd/cmd_record.h"

#include <inttypes.h>
#include <stdio.h>

#include "formats/crash_report.h"
#include "util/thread.h"

/* The command's own crash is always printed. */
#define MAX_OTHERS 3

/* Never freed, since a thread that is stuck may outlive the recording. */
static struct {
	pid_t command;
	bool only_command;

	pthread_mutex_t lock; /* guards all below */
	struct buf text;
	uint64_t nr_others, nr_left_out;
	bool has_command;
} crashes = { .lock = PTHREAD_MUTEX_INITIALIZER };

static void collect(void *context, const struct crash *crash,
		    const struct process *process)
{
	bool is_command = (pid_t)crash->pid == crashes.command;
	LOCKED(&crashes.lock);

	if (is_command ? crashes.has_command : crashes.only_command)
		return;
	crashes.has_command |= is_command;
	crashes.nr_left_out += crashes.only_command ? 0 : crash->cause.skipped;
	if (!is_command && ++crashes.nr_others > MAX_OTHERS) {
		crashes.nr_left_out++;
		return;
	}
	buf_add_char(&crashes.text, '\n');
	crash_report_write(crash, &crashes.text);
}

void record_crashes_watch(struct record_options *opts,
			  const struct child *child)
{
	crashes.command = child->pid;
	crashes.only_command = opts->target.all;
	if (child->pid || !opts->target.all)
		opts->recorder.on_crash = collect;
}

void record_crashes_print(struct recorder *rec, const struct child *child)
{
	recorder_wait_for_crashes(rec);
	LOCKED(&crashes.lock);

	fputs(buf_text(&crashes.text), stderr);
	if (crashes.nr_left_out)
		fprintf(stderr,
			"\nehprof: at least %" PRIu64
			" more crashes are not shown\n",
			crashes.nr_left_out);
	if (!child->exited || !crash_signal_name(child->status - 128))
		return;
	if (recorder_uses_perf(rec))
		fputs("ehprof: the stack of a crash needs the module\n",
		      stderr);
	else if (!(recorder_features(rec) & EHPROF_FEATURE_CRASHES))
		fputs("ehprof: the stack of a crash needs a kernel with " CRASHES_NEED
		      "\n",
		      stderr);
}
