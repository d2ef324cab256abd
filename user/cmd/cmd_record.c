// SPDX-License-Identifier: GPL-2.0-or-later
/* `ehprof record`: one profile of a command, a process or the machine. */
#include "cmd/cmd_record.h"

#include <linux/capability.h>
#include <stdio.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "recorder/early_attach.h"
#include "symbols/symbol_warnings.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/output_file.h"
#include "util/privileges.h"

#define TICK_NS (250 * NS_PER_MS)
#define FAREWELL_NS (3 * NS_PER_SECOND)
#define MAX_SYMBOL_WARNINGS 8

/* To write into the user's folder and hand over the file, and to signal. */
#define CAPABILITIES                                                \
	(1 << CAP_DAC_OVERRIDE | 1 << CAP_CHOWN | 1 << CAP_FOWNER | \
	 1 << CAP_KILL)

struct recording {
	struct record_options opts;
	struct output_file *output, *stats;
	struct child child;
	struct heap_launch launch;
	struct recorder *rec;
	struct interval *interval;
	sigset_t signals;
	bool timed_out;
};

/* Never freed, since a loader thread that is stuck may outlive the recording. */
static struct symbol_warnings warnings;

static void recording_free(struct recording *recording)
{
	child_abandon(&recording->child);
	interval_close(recording->interval);
	recorder_close(recording->rec);
	output_file_close(recording->output);
	output_file_close(recording->stats);
	vec_free(&recording->opts.debug_dirs);
	target_options_free(&recording->opts.target);
}

static struct error *open_outputs(struct recording *recording)
{
	const struct record_options *opts = &recording->opts;

	TRY(output_file_open(opts->output, &recording->output));
	if (opts->format == FORMAT_PPROF &&
	    output_file_is_terminal(recording->output))
		return error_usage(
			"pprof is binary and the output is a terminal: give -o FILE, or --format text");
	return opts->stats ? output_file_open(opts->stats, &recording->stats) :
			     NULL;
}

static struct error *begin(struct recording *recording)
{
	const struct interval_options labels = { .thread_labels = true };
	const struct record_options *opts = &recording->opts;
	sigset_t blocked, before;

	sigemptyset(&recording->signals);
	sigaddset(&recording->signals, SIGINT);
	sigaddset(&recording->signals, SIGTERM);
	sigaddset(&recording->signals, SIGCHLD);
	/* Under nohup, a hang-up is not meant to end anything. */
	if (signal(SIGHUP, SIG_IGN) != SIG_IGN) {
		signal(SIGHUP, SIG_DFL);
		sigaddset(&recording->signals, SIGHUP);
	}
	signal(SIGCHLD, SIG_DFL);
	blocked = recording->signals;
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, &before);

	if (records_heap(opts))
		TRY(record_heap_prepare(&recording->opts, &recording->launch));
	if (opts->command)
		TRY(child_prepare(&recording->child, opts->command,
				  !strcmp(opts->output, "-") ||
					  !strcmp(opts->output, "/dev/stdout"),
				  &before));
	if (!records_heap(opts))
		record_crashes_watch(&recording->opts, &recording->child);
	recording->opts.recorder.command_pid = recording->child.pid;
	TRY(recorder_open(&opts->recorder, &recording->rec));
	TRY(privileges_drop(CAPABILITIES |
			    (records_heap(opts) ? PRIVILEGES_FOR_HEAPS : 0)));
	early_attach_interpreters(recording->rec);
	recording->interval = interval_open(recording->rec, &labels);
	TRY(recorder_start(recording->rec));
	return opts->command ? child_release(&recording->child) : NULL;
}

/* Returns true if the user asked to stop. The command is then asked too. */
static bool pause_for(struct recording *recording, uint64_t ns)
{
	struct timespec timeout = clock_timespec(ns);
	const struct child *child = &recording->child;
	siginfo_t info;
	int number = sigtimedwait(&recording->signals, &info, &timeout);

	if (number < 0 || number == SIGCHLD)
		return false;
	/* The terminal has already sent it to the whole group. */
	if (child->pid && !child->exited && info.si_code != SI_KERNEL)
		kill(child->pid, number);
	return true;
}

static void wait_for_the_end(struct recording *recording)
{
	const struct record_options *opts = &recording->opts;
	bool watches = opts->recorder.targets;
	bool shows = !opts->quiet && isatty(STDERR_FILENO);
	uint64_t start_ns = clock_monotonic_ns();

	for (;;) {
		uint64_t elapsed_ns = clock_monotonic_ns() - start_ns;
		uint64_t pause_ns = watches || shows ? TICK_NS : 1000 * TICK_NS;

		recording->timed_out = opts->duration_ns &&
				       elapsed_ns >= opts->duration_ns;
		if ((opts->command && child_reap(&recording->child)) ||
		    !recorder_follow_targets(recording->rec) ||
		    recording->timed_out)
			break;
		if (opts->duration_ns)
			pause_ns =
				MIN(pause_ns, opts->duration_ns - elapsed_ns);
		if (shows)
			summary_progress(recording->rec, elapsed_ns);
		if (pause_for(recording, pause_ns))
			break;
	}
	if (shows)
		fputs("\r\033[K", stderr);
}

/* A recording cannot be made again, so a failed write tries a second place. */
static struct error *rescue(struct error *cause, const struct buf *content)
{
	const char *folder = getenv("TMPDIR");
	AUTO_FREE char *path =
		xasprintf("%s/ehprof-XXXXXX", folder ? folder : "/tmp");
	AUTO_CLOSE int fd = mkstemp(path);
	struct error *err;

	if (fd < 0)
		return cause;
	if (!file_write_all(fd, content->data, content->size)) {
		unlink(path);
		return cause;
	}
	err = error_new("%s; the profile is in %s instead", cause->message,
			path);
	error_free(cause);
	return err;
}

static struct error *save(struct recording *recording)
{
	AUTO_PROFILE struct profile *profile =
		interval_take(recording->interval);
	bool is_file = output_file_is_regular(recording->output);
	AUTO_BUF struct buf content = { 0 };
	struct error *err;

	TRY(profile_write(recording->opts.format, profile, &content));
	err = output_file_write(recording->output, &content);
	if (err)
		return is_file ? rescue(err, &content) : err;
	if (!recording->opts.quiet) {
		summary_print(recording->rec, profile, &recording->opts,
			      is_file);
		symbol_warnings_print(&warnings, MAX_SYMBOL_WARNINGS);
	}
	if (!recording->stats)
		return NULL;
	buf_truncate(&content, 0);
	summary_json(recording->rec, &content);
	return output_file_write(recording->stats, &content);
}

/* A command that was still running has been signalled, and gets a moment. */
static int command_status(struct recording *recording, bool terminated)
{
	uint64_t deadline_ns = clock_monotonic_ns() + FAREWELL_NS;
	struct child *child = &recording->child;

	while (!child_reap(child) && clock_monotonic_ns() < deadline_ns)
		pause_for(recording, TICK_NS);
	if (!child->exited && !recording->opts.quiet)
		fprintf(stderr,
			"ehprof: the command is still running, as pid %d\n",
			(int)child->pid);
	return terminated && child->status == 128 + SIGTERM ? 0 : child->status;
}

struct error *cmd_record(int argc, char **argv, int *status)
{
	CLEANUP(recording_free) struct recording recording = { .rec = NULL };
	bool terminated;

	TRY(record_options_parse(argc, argv, &recording.opts));
	if (recording.opts.help)
		return NULL;
	recording.opts.recorder.symbols.shows_progress = !recording.opts.quiet;
	recording.opts.recorder.symbols.warn = symbol_warnings_add;
	recording.opts.recorder.symbols.context = &warnings;
	TRY(open_outputs(&recording));
	TRY(begin(&recording));
	wait_for_the_end(&recording);
	recorder_stop(recording.rec);

	terminated = recording.timed_out && recording.opts.command &&
		     !child_reap(&recording.child) &&
		     !kill(recording.child.pid, SIGTERM);
	TRY(save(&recording));
	if (recording.opts.command)
		*status = command_status(&recording, terminated);
	if (records_heap(&recording.opts))
		return record_heap_check(recording.rec);
	record_crashes_print(recording.rec, &recording.child);
	return NULL;
}
