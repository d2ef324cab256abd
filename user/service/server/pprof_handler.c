// SPDX-License-Identifier: GPL-2.0-or-later
/* Makes one profile for whoever asks the HTTP server for it. */
#include "service/server/routes.h"

#include <ctype.h>
#include <poll.h>
#include <unistd.h>

#include "formats/format_writers.h"
#include "service/config/config.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/text.h"

#define ROUTE_PREFIX "/debug/pprof/"
#define MAX_NAME_PART 64

static const char *const routes[NR_PULL_KINDS] = {
	[PULL_PROFILE] = "profile",	[PULL_HISTORY] = "history",
	[PULL_MUTEX] = "mutex",		[PULL_BLOCK] = "block",
	[PULL_HEAP] = "heap",		[PULL_ALLOCS] = "allocs",
	[PULL_WALL] = "wall",		[PULL_THREADS] = "threads",
	[PULL_GOROUTINE] = "goroutine",
};

bool pprof_handler_find(const char *path, enum pull_kind *kind)
{
	if (!text_starts_with(path, ROUTE_PREFIX))
		return false;
	for (*kind = 0; *kind < NR_PULL_KINDS; ++*kind)
		if (!strcmp(path + strlen(ROUTE_PREFIX), routes[*kind]))
			return true;
	return false;
}

static bool is_dump(const struct pull *pull)
{
	return pull->kind == PULL_THREADS || pull->kind == PULL_GOROUTINE;
}

static struct error *parse_time(const struct pull_query *query,
				struct pull *pull)
{
	bool is_past = pull->kind == PULL_HISTORY;

	if (is_dump(pull) && query->seconds)
		return error_new("a dump takes no seconds: try " ROUTE_PREFIX
				 "wall");
	if (query->interval && (!is_past || query->seconds))
		return error_new("interval is for " ROUTE_PREFIX
				 "history, in place of seconds");
	if (query->interval)
		return parse_number("interval", query->interval, 1, INT64_MAX,
				    &pull->interval);
	if (query->seconds || !is_past)
		TRY(parse_duration("seconds", query->seconds ?: "30",
				   &pull->duration_ns));
	if (!is_past && pull->duration_ns > PULL_MAX_SECONDS * NS_PER_SECOND)
		return error_new("seconds can be %d at most", PULL_MAX_SECONDS);
	return NULL;
}

/* Any recorder of the CPU clock can give a wall-clock profile on request. */
static struct error *parse_event(const struct sampling *sampling,
				 const char *name, struct pull *pull)
{
	bool has_own = pull->kind == PULL_WALL || is_dump(pull);

	if (name && has_own)
		return error_new(ROUTE_PREFIX "%s takes no event",
				 routes[pull->kind]);
	if (name)
		TRY(event_type_find(name, &pull->event));
	else if (has_own)
		pull->event = pull->kind == PULL_WALL ? event_type_wall() :
							event_type_threads();
	else
		pull->event = sampling->events[0];
	if (pull->event == event_type_wall() && sampling->uses_perf)
		return error_new("a wall-clock profile needs the module");
	if (is_dump(pull) ||
	    (pull->kind != PULL_HISTORY && pull->event == event_type_wall() &&
	     sampling_find_clock(sampling, &pull->recorder)))
		return NULL;
	return sampling_find(sampling, pull->event->name, &pull->recorder);
}

struct error *pprof_handler_parse(const struct sampling *sampling,
				  enum pull_kind kind,
				  const struct pull_query *query,
				  struct pull *pull)
{
	uint64_t pid = 0, debug = 0;

	*pull = (struct pull){ .kind = kind, .comm = query->comm };
	TRY(parse_time(query, pull));
	if (query->pid)
		TRY(parse_number("pid", query->pid, 1, INT32_MAX, &pid));
	pull->pid = (pid_t)pid;
	if (go_routes_have(kind)) {
		TRY(go_routes_parse(sampling, query, pull));
		pull->event = sampling->events[pull->recorder];
	} else {
		TRY(parse_event(sampling, query->event, pull));
	}
	if (query->debug)
		TRY(parse_number("debug", query->debug, 0, 2, &debug));
	pull->format = debug ? FORMAT_TEXT : FORMAT_PPROF;
	return query->format ?
		       profile_format_parse(query->format, &pull->format) :
		       NULL;
}

/* Whose samples an answer has, and when they were taken. */
struct subject {
	char host[HOST_NAME_MAX + 1];
	const char *process; /* NULL if it is not known, or is the machine */
	pid_t pid;
	const char *what;
	int64_t time_ns;
};

static struct subject subject_of(const struct pull *pull,
				 const struct profile *profile)
{
	struct subject subject = { "", pull->comm, pull->pid, pull->event->name,
				   profile->time_ns };

	gethostname(subject.host, sizeof(subject.host) - 1);
	vec_for_each(sample, &profile->samples) {
		const struct profile_label *process;

		if (subject.process || !subject.pid)
			break;
		process = profile_find_label(profile, sample, LABEL_PROCESS);
		if (process && profile_find_label(profile, sample, LABEL_PID))
			subject.process =
				profile_string(profile, process->text);
	}
	return subject;
}

static char *title_of(const struct subject *subject)
{
	struct buf title = { 0 };

	if (subject->process)
		text_add_printable(&title, subject->process);
	if (subject->pid)
		buf_printf(&title, subject->process ? " (%d)" : "Process %d",
			   subject->pid);
	buf_printf(&title, "%s%s, %s", title.size ? " on " : "", subject->host,
		   UTC_TEXT("%Y-%m-%d %H:%M:%S UTC", subject->time_ns));
	return buf_take(&title);
}

/* The name goes in a header, and any user can choose a process's. */
static void add_name_part(struct buf *name, const char *text)
{
	for (size_t i = 0; text[i] && i < MAX_NAME_PART; i++)
		buf_add_char(name,
			     (char)(isalnum((unsigned char)text[i]) ||
						    strchr(".-", text[i]) ?
					    text[i] :
					    '_'));
	buf_add_char(name, '-');
}

static void name_file(const struct subject *subject, enum format format,
		      char name[PULL_NAME_BYTES])
{
	AUTO_BUF struct buf text = { 0 };

	add_name_part(&text, subject->host);
	if (subject->process)
		add_name_part(&text, subject->process);
	if (subject->pid)
		buf_printf(&text, "%d-", subject->pid);
	buf_printf(&text, "%s-%s.%s",
		   UTC_TEXT("%Y%m%dT%H%M%SZ", subject->time_ns), subject->what,
		   format == FORMAT_PPROF  ? "pb.gz" :
		   format == FORMAT_HTML   ? "html" :
		   format == FORMAT_FOLDED ? "folded" :
		   format == FORMAT_TEXT   ? "txt" :
					     "json");
	text_copy(name, PULL_NAME_BYTES, text.data, SIZE_MAX);
}

static struct error *answer(const struct pull *pull,
			    const struct profile *profile,
			    char name[PULL_NAME_BYTES], struct buf *out)
{
	struct subject subject = subject_of(pull, profile);
	AUTO_FREE char *title = title_of(&subject);
	struct view view = view_of(profile);

	name_file(&subject, pull->format, name);
	view.title = title;
	if (pull->format == FORMAT_HTML)
		return flame_graph_write(&view, out);
	return profile_write(pull->format, profile, out);
}

static void await_end(int client, uint64_t duration_ns)
{
	struct pollfd hangup = { .fd = client, .events = POLLRDHUP };
	struct timespec wait = clock_timespec(duration_ns);

	ppoll(&hangup, 1, &wait, NULL);
}

static struct error *sample(struct sampling *sampling, const struct pull *pull,
			    int client, struct profile **out)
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
		.event = pull->event,
		.pid = pull->pid,
	};
	struct interval *interval;

	if (options.thread_labels)
		labeller.labelled = 1U << FIELD_COMM | 1U << FIELD_PID;
	process_labels_prepare(&labeller, &config->labels);
	TRY(sampling_get(sampling));
	interval = interval_open(sampling->recorders[pull->recorder], &options);
	await_end(client, pull->duration_ns);
	sampling_put(sampling);
	*out = interval_take(interval);
	interval_close(interval);
	return NULL;
}

static struct error *recall(struct collector *collector,
			    const struct pull *pull, struct profile **out)
{
	const struct history_query query = { pull->duration_ns, pull->interval,
					     pull->pid, pull->comm };

	return collector_history_profile(collector, pull->recorder, &query,
					 out);
}

static struct error *dump_threads(struct sampling *sampling,
				  const struct pull *pull,
				  char name[PULL_NAME_BYTES], struct buf *out)
{
	CLEANUP(thread_dump_free_at) struct thread_dump *dump = NULL;
	struct subject subject;

	TRY(sampling_dump(sampling, pull->pid, pull->comm, &dump));
	if (pull->kind == PULL_GOROUTINE && pull->format == FORMAT_PPROF)
		go_routes_adapt_dump(dump->profile);
	if (pull->format != FORMAT_TEXT)
		return answer(pull, dump->profile, name, out);
	subject = subject_of(pull, dump->profile);
	name_file(&subject, pull->format, name);
	thread_dump_write_text(dump, out);
	return NULL;
}

struct error *pprof_handler_run(struct collector *collector,
				const struct pull *pull, int client,
				char name[PULL_NAME_BYTES], struct buf *out)
{
	AUTO_PROFILE struct profile *profile = NULL;

	if (is_dump(pull))
		return dump_threads(collector->sampling, pull, name, out);
	if (pull->kind == PULL_HISTORY)
		TRY(recall(collector, pull, &profile));
	else if (!pull->is_empty && !pull->duration_ns)
		profile = collector_totals(collector, pull->recorder);
	else if (!pull->is_empty)
		TRY(sample(collector->sampling, pull, client, &profile));
	if (go_routes_have(pull->kind))
		go_routes_set_types(pull, &profile);
	return answer(pull, profile, name, out);
}
