// SPDX-License-Identifier: GPL-2.0-or-later
/* A saved profile, or the last few seconds of a live capture. */
#include "top/top_input.h"

#include <errno.h>
#include <signal.h>

#include "formats/profile_read.h"
#include "profile/merge.h"
#include "util/clock.h"
#include "util/privileges.h"
#include "util/text.h"

struct source {
	struct buf title;
	struct profile *saved;

	const struct recorder_options *opts;
	struct recorder *recorder;
	struct interval *window;
	struct profile **seconds; /* a ring, with NULL for those yet to come */
	uint32_t nr_seconds, nr_taken;
	uint64_t due_ns; /* 0 once nothing more will come */
};

struct error *source_open_file(const char *path, struct source **out)
{
	AUTO_FREE char *name = import_name(path);
	struct profile *profile;

	TRY(import_profile(path, &profile));
	*out = xcalloc(1, sizeof(**out));
	(*out)->saved = profile;
	buf_add_text(&(*out)->title, text_basename(name));
	return NULL;
}

static bool target_is_gone(const struct recorder_options *opts)
{
	return opts->target == TARGET_PROCESS && kill(opts->pid, 0) &&
	       errno == ESRCH;
}

static void write_title(struct source *source)
{
	buf_truncate(&source->title, 0);
	if (source->opts->target == TARGET_PROCESS)
		buf_printf(&source->title, "pid %d%s", (int)source->opts->pid,
			   source->due_ns ? "" : " (exited)");
	else
		buf_add_text(&source->title, "all processes");
	if (source->nr_taken)
		buf_printf(&source->title, ", last %u s",
			   MIN(source->nr_taken, source->nr_seconds));
}

struct error *source_open_live(const struct recorder_options *opts,
			       uint32_t seconds, struct source **out)
{
	static const struct interval_options window = { .thread_labels = true };
	CLEANUP(source_close_at)
	struct source *source = xcalloc(1, sizeof(*source));

	if (target_is_gone(opts))
		return error_new("no process has the id %d", (int)opts->pid);
	source->opts = opts;
	source->seconds = xcalloc(seconds, sizeof(struct profile *));
	source->nr_seconds = seconds;
	TRY(recorder_open(opts, &source->recorder));
	TRY(privileges_drop(0));
	source->window = interval_open(source->recorder, &window);
	TRY(recorder_start(source->recorder));
	source->due_ns = clock_monotonic_ns() + NS_PER_SECOND;
	write_title(source);
	*out = TAKE(source);
	return NULL;
}

void source_close(struct source *source)
{
	if (!source)
		return;
	if (source->window)
		interval_close(source->window);
	if (source->recorder)
		recorder_close(source->recorder);
	for (uint32_t i = 0; i < source->nr_seconds; i++)
		profile_free(source->seconds[i]);
	free(source->seconds);
	profile_free(source->saved);
	buf_free(&source->title);
	free(source);
}

int64_t source_wait_ns(const struct source *source)
{
	uint64_t now = clock_monotonic_ns();

	if (!source->due_ns)
		return -1;
	return now < source->due_ns ? (int64_t)(source->due_ns - now) : 0;
}

bool source_update(struct source *source)
{
	struct profile **oldest;

	if (source_wait_ns(source))
		return false;
	source->due_ns = clock_monotonic_ns() + NS_PER_SECOND;
	/* What the process did last then stays on the screen. */
	if (target_is_gone(source->opts)) {
		recorder_stop(source->recorder);
		source->due_ns = 0;
	}
	oldest = &source->seconds[source->nr_taken++ % source->nr_seconds];
	profile_free(*oldest);
	*oldest = interval_take(source->window);
	write_title(source);
	return true;
}

struct profile *source_take(struct source *source)
{
	struct profile *sum;

	if (source->saved)
		return TAKE(source->saved);
	sum = profile_new();
	/* Seconds of one capture have the same types, and are small. */
	for (uint32_t i = 0; i < source->nr_seconds && source->seconds[i]; i++)
		error_free(profile_merge(sum, source->seconds[i], NULL));
	return sum;
}

const char *source_title(const struct source *source)
{
	return buf_text(&source->title);
}
