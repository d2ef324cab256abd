/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of `ehprof record`. */
#ifndef EHPROF_CMD_CMD_RECORD_H
#define EHPROF_CMD_CMD_RECORD_H

#include <signal.h>

#include "cmd/target_options.h"
#include "recorder/heap/heap_launch.h"
#include "recorder/recorder.h"
#include "formats/profile_write.h"
#include "util/options.h"

/* record_options.c */
struct record_options {
	struct recorder_options recorder;
	text_list debug_dirs;
	uint64_t duration_ns; /* 0 for no limit */
	const char *output, *stats;
	enum format format;
	char **command; /* or NULL */
	struct target_options target;
	bool has_format, quiet, help;
};

option_fn record_options_add_debug_dir;
struct error *record_options_parse(int argc, char **argv,
				   struct record_options *opts);

/* record_child.c: the command, which waits to be let go. */
struct child {
	pid_t pid; /* 0 if there is none */
	const char *name;
	int go_fd, failure_fd;
	bool exited;
	int status; /* as a shell gives it */
};

/* The command runs with @signals as its mask. */
struct error *child_prepare(struct child *child, char **command,
			    bool stdout_is_taken, const sigset_t *signals);
/* Returns once the command has started, or has failed to. */
struct error *child_release(struct child *child);
/* Collects what has exited, orphans too. Returns true once the command has. */
bool child_reap(struct child *child);
/* Ends a command that was never let go. */
void child_abandon(struct child *child);

/* record_crashes.c: has the recorder collect the crashes of its targets, or of @child. */
void record_crashes_watch(struct record_options *opts,
			  const struct child *child);
/* Prints them, or says why a command that crashed has none. Sampling has stopped. */
void record_crashes_print(struct recorder *rec, const struct child *child);

/* record_heap.c */
static inline bool records_heap(const struct record_options *opts)
{
	return opts->recorder.event && opts->recorder.event->is_heap;
}

/* Comes before the command is forked. @launch must outlive the recorder. */
struct error *record_heap_prepare(struct record_options *opts,
				  struct heap_launch *launch);
/* Fails if no process has had the library. */
struct error *record_heap_check(struct recorder *rec);
void record_heap_add_headline(struct buf *out, const struct profile *profile,
			      const struct recorder_counters *stats);
void record_heap_add_findings(struct buf *out, const struct profile *profile,
			      const struct recorder_counters *stats);

/* record_summary.c */
void summary_progress(struct recorder *rec, uint64_t elapsed_ns);
void summary_print(struct recorder *rec, const struct profile *profile,
		   const struct record_options *opts, bool is_file);
void summary_json(struct recorder *rec, struct buf *out);

#endif
