// SPDX-License-Identifier: GPL-2.0-or-later
/* A saved profile, or the last few seconds of a live capture. */
#include "top/top_input.h"

#include "formats/profile_read.h"
#include "profile/merge.h"
#include "util/clock.h"
#include "util/privileges.h"
#include "util/text.h"

struct top_input {
	char *name; /* of the file, or NULL */
	struct profile *saved;

	const struct recorder_options *opts;
	struct recorder *recorder;
	struct interval *interval;
	struct profile **seconds; /* a ring, with NULL for those yet to come */
	uint32_t nr_seconds, nr_taken;
	uint64_t due_ns; /* 0 once nothing more will come */
};

struct error *top_input_open_file(const char *path, struct top_input **out)
{
	struct profile *profile;

	TRY(profile_read(path, &profile));
	*out = xcalloc(1, sizeof(**out));
	(*out)->saved = profile;
	(*out)->name = profile_read_name(path);
	return NULL;
}

struct error *top_input_open_live(const struct recorder_options *opts,
				  uint32_t seconds, struct top_input **out)
{
	static const struct interval_options labels = { .thread_labels = true };
	CLEANUP(top_input_close_at)
	struct top_input *input = xcalloc(1, sizeof(*input));

	input->opts = opts;
	input->seconds = xcalloc(seconds, sizeof(struct profile *));
	input->nr_seconds = seconds;
	TRY(recorder_open(opts, &input->recorder));
	TRY(privileges_drop(0));
	input->interval = interval_open(input->recorder, &labels);
	TRY(recorder_start(input->recorder));
	input->due_ns = clock_monotonic_ns() + NS_PER_SECOND;
	*out = TAKE(input);
	return NULL;
}

void top_input_close(struct top_input *input)
{
	if (!input)
		return;
	interval_close(input->interval);
	recorder_close(input->recorder);
	for (uint32_t i = 0; i < input->nr_seconds; i++)
		profile_free(input->seconds[i]);
	free(input->seconds);
	profile_free(input->saved);
	free(input->name);
	free(input);
}

int64_t top_input_wait_ns(const struct top_input *input)
{
	uint64_t now = clock_monotonic_ns();

	if (!input->due_ns)
		return -1;
	return now < input->due_ns ? (int64_t)(input->due_ns - now) : 0;
}

bool top_input_update(struct top_input *input)
{
	struct profile **oldest;

	if (top_input_wait_ns(input))
		return false;
	input->due_ns = clock_monotonic_ns() + NS_PER_SECOND;
	/* What the process did last then stays on the screen. */
	if (!recorder_follow_targets(input->recorder)) {
		recorder_stop(input->recorder);
		input->due_ns = 0;
	}
	oldest = &input->seconds[input->nr_taken++ % input->nr_seconds];
	profile_free(*oldest);
	*oldest = interval_take(input->interval);
	return true;
}

struct profile *top_input_take(struct top_input *input)
{
	struct profile *sum;

	if (input->saved)
		return TAKE(input->saved);
	sum = profile_new();
	/* Seconds of one capture have the same types, and are small. */
	for (uint32_t i = 0; i < input->nr_seconds && input->seconds[i]; i++)
		error_free(profile_merge(sum, input->seconds[i], NULL));
	return sum;
}

void top_input_add_title(const struct top_input *input, struct buf *out)
{
	if (input->name)
		text_add_printable(out, text_basename(input->name));
	else if (input->opts->target == EHPROF_TARGET_PROCESS)
		buf_printf(out, "pid %d%s", (int)input->opts->pid,
			   input->due_ns ? "" : " (exited)");
	else if (input->opts->targets)
		buf_printf(out, "chosen processes%s",
			   input->due_ns ? "" : " (exited)");
	else
		buf_add_text(out, "all processes");
	if (input->nr_taken)
		buf_printf(out, ", last %u s",
			   MIN(input->nr_taken, input->nr_seconds));
}
