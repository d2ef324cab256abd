// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes one profile for whoever asks the HTTP server for it. */
#include "service/server/routes.h"

#include <poll.h>

#include "service/config/config.h"
#include "util/clock.h"
#include "util/options.h"

static struct error *find_recorder(const struct sampling *sampling,
				   const char *name, size_t *index)
{
	const struct event_type *event;

	TRY(event_type_find(name, &event));
	for (*index = 0; *index < sampling->count; ++*index)
		if (sampling->events[*index] == event)
			return NULL;
	return error_new("the service does not sample %s: start it with -e %s",
			 event->name, event->name);
}

struct error *pprof_handler_parse(const struct sampling *sampling,
				  const struct pull_query *query,
				  struct pull *pull)
{
	uint64_t pid = 0;

	*pull = (struct pull){ .comm = query->comm, .format = FORMAT_PPROF };
	TRY(parse_duration("seconds", query->seconds ?: "30",
			   &pull->duration_ns));
	if (pull->duration_ns > PULL_MAX_SECONDS * NS_PER_SECOND)
		return error_new("seconds can be %d at most", PULL_MAX_SECONDS);
	if (query->pid)
		TRY(parse_number("pid", query->pid, 1, INT32_MAX, &pid));
	pull->pid = (pid_t)pid;
	if (query->event)
		TRY(find_recorder(sampling, query->event, &pull->recorder));
	return query->format ?
		       profile_format_parse(query->format, &pull->format) :
		       NULL;
}

static void await_end(int client, uint64_t duration_ns)
{
	struct pollfd hangup = { .fd = client, .events = POLLRDHUP };
	struct timespec wait = clock_timespec(duration_ns);

	ppoll(&hangup, 1, &wait, NULL);
}

struct error *pprof_handler_run(struct sampling *sampling,
				const struct pull *pull, int client,
				struct buf *out)
{
	CLEANUP(config_put_at) struct config *config = config_current();
	struct labeller labeller = { .pid = pull->pid, .comm = pull->comm };
	/* A scraper would make a series of each thread. A person wants them. */
	struct interval_options options = {
		.thread_labels = pull->pid || pull->comm ||
				 pull->format != FORMAT_PPROF,
		.label = process_labels_get,
		.label_lost = process_labels_get_lost,
		.context = &labeller,
	};
	AUTO_PROFILE struct profile *profile = NULL;
	struct interval *interval;

	if (options.thread_labels)
		labeller.labelled = 1U << FIELD_COMM | 1U << FIELD_PID;
	process_labels_prepare(&labeller, &config->labels);
	TRY(sampling_get(sampling));
	interval = interval_open(sampling->recorders[pull->recorder], &options);
	await_end(client, pull->duration_ns);
	sampling_put(sampling);
	profile = interval_take(interval);
	interval_close(interval);
	return profile_write(pull->format, profile, out);
}
