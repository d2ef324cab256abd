// SPDX-License-Identifier: GPL-2.0-or-later
/* The page at /, which lists the top processes of one interval of the history. */
#include "service/server/routes.h"

#include <inttypes.h>
#include <unistd.h>

#include "profile/units.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/map.h"
#include "util/text.h"

#define MAX_ROWS 50
#define LIVE "seconds=10"

static const char style[] =
	"<style>\n"
	":root{color-scheme:light dark;font:15px/1.5 system-ui,sans-serif}\n"
	"body{max-width:60em;margin:2em auto;padding:0 1em;overflow-wrap:anywhere}\n"
	"h1{font-size:1.5em}h2{font-size:1.1em;margin:1.5em 0 .3em}\n"
	"table{border-collapse:collapse;width:100%}\n"
	"td,th{text-align:left;vertical-align:top;padding:.25em .5em;border-top:1px solid #8884}\n"
	".n{text-align:right;font-variant-numeric:tabular-nums;white-space:nowrap;width:1%}\n"
	".links{width:11em}small{opacity:.75;margin-left:.8em}\n"
	"a{margin-right:.6em;white-space:nowrap}\n"
	"@media(max-width:36em){.links{width:1%}small{display:block;margin:0}}\n"
	"</style>\n";

struct row {
	uint32_t pid, process, service; /* the last two are strings */
	int64_t value;
};

typedef VEC(struct row) row_list;

static int busiest_first(const void *one, const void *other)
{
	const struct row *a = one, *b = other;

	return COMPARE(b->value, a->value) ?: COMPARE(a->pid, b->pid);
}

/* A pid has a row for each name that it had, as after an exec. */
static void find_rows(const struct profile *profile, row_list *rows)
{
	uint32_t column = profile_default_value(profile);
	AUTO_MAP struct map places = { 0 };

	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *sample =
			&profile->samples.items[i];
		const struct profile_label *pid =
			profile_find_label(profile, sample, LABEL_PID);
		const struct profile_label *process =
			profile_find_label(profile, sample, LABEL_PROCESS);
		const struct profile_label *service =
			profile_find_label(profile, sample, LABEL_SERVICE);
		uint64_t key;

		if (!pid || !process)
			continue;
		key = (uint64_t)pid->number << 32 | process->text;
		if (!map_get_number(&places, key)) {
			vec_push(rows, { (uint32_t)pid->number, process->text,
					 service ? service->text : 0 });
			map_put_number(&places, key, rows->count);
		}
		rows->items[map_get_number(&places, key) - 1].value +=
			profile_value(profile, i, column);
	}
	vec_sort(rows, busiest_first);
}

/* @target is a route and its query, which ends where another part can follow. */
static void add_links(struct buf *out, const char *target)
{
	static const char start[] = "<a href=\"/debug/pprof/";

	buf_printf(out,
		   "%s%s%sformat=html\">flame graph</a> %s%s\">pprof</a>\n",
		   start, target, strchr(target, '?') ? "&amp;" : "?", start,
		   target);
}

static void add_row(const struct profile *profile, const struct row *row,
		    int64_t total, const char *target, struct buf *out)
{
	const char *process = profile_string(profile, row->process);
	AUTO_BUF struct buf own = { 0 };

	buf_printf(out, "<tr><td class=n>%.1f%%<td class=n>%" PRIu32 "<td>",
		   percent_of(row->value, total), row->pid);
	text_add_html(out, process);
	buf_add_text(out, "<small>");
	text_add_html(out, profile_string(profile, row->service));
	buf_add_text(out, "</small><td class=links>");
	buf_add_text(&own, target);
	if (row->pid)
		buf_printf(&own, "&amp;pid=%" PRIu32, row->pid);
	buf_add_text(&own, "&amp;comm=");
	url_add_escaped(&own, process);
	add_links(out, own.data);
}

static void add_table(const struct profile *profile, uint64_t interval,
		      struct buf *out)
{
	AUTO_FREE char *target =
		xasprintf("history?interval=%" PRIu64, interval);
	int64_t total = profile_total(profile, profile_default_value(profile));
	AUTO_VEC row_list rows = { 0 };

	find_rows(profile, &rows);
	if (!rows.count) {
		buf_add_text(out, "<p>No process was sampled then.\n");
		return;
	}
	buf_add_text(
		out,
		"<table><tr><th class=n>Share<th class=n>PID<th>Process<small>and service</small><th class=links>Profile\n");
	for (size_t i = 0; i < MIN(rows.count, MAX_ROWS); i++)
		add_row(profile, &rows.items[i], total, target, out);
	buf_add_text(out, "</table>\n<p>All of that interval: ");
	add_links(out, target);
}

static struct error *add_interval(struct collector *collector,
				  const struct history_stats *kept,
				  uint64_t interval, struct buf *out)
{
	const struct history_query query = { .interval = interval };
	AUTO_PROFILE struct profile *profile = NULL;

	TRY(collector_history_profile(collector, 0, &query, &profile));
	buf_printf(
		out,
		"<h2>The busiest processes by %s, in the %.3g s from %s</h2>\n<p>",
		collector->sampling->events[0]->name,
		(double)profile->duration_ns / NS_PER_SECOND,
		UTC_TEXT("%Y-%m-%d %H:%M:%S UTC", profile->time_ns));
	if (interval > kept->first_interval)
		buf_printf(out,
			   "<a href=\"/?interval=%" PRIu64 "\">Earlier</a> ",
			   interval - 1);
	if (interval < kept->last_interval)
		buf_printf(out, "<a href=\"/?interval=%" PRIu64 "\">Later</a> ",
			   interval + 1);
	buf_add_text(out, "<a href=/>Latest</a>\n");
	add_table(profile, interval, out);
	return NULL;
}

static void add_machine(const struct collector *collector, struct buf *out)
{
	size_t clock;

	buf_add_text(out, "<h2>The whole machine</h2>\n");
	if (collector->histories[0].span_ns) {
		buf_add_text(out, "<p>Its history, up to now: ");
		add_links(out, "history");
	}
	buf_add_text(out, "<p>The next 10 s: ");
	add_links(out, "profile?" LIVE);
	if (sampling_find_clock(collector->sampling, &clock)) {
		buf_add_text(out, "<p>The next 10 s by the wall clock: ");
		add_links(out, "wall?" LIVE);
	}
	buf_add_text(
		out,
		"<p>Every thread now: <a href=\"/debug/pprof/threads?debug=1\">text</a> ");
	add_links(out, "threads");
}

struct error *index_page_write(struct collector *collector,
			       const char *interval, struct buf *out)
{
	char hostname[HOST_NAME_MAX + 1] = "";
	AUTO_BUF struct buf title = { 0 };
	struct history_stats kept;
	uint64_t number;

	collector_history_stats(collector, 0, &kept);
	number = kept.last_interval;
	if (interval)
		TRY(parse_number("interval", interval, 1, INT64_MAX, &number));
	gethostname(hostname, sizeof(hostname) - 1);
	buf_add_text(&title, "ehprof on ");
	text_add_html(&title, hostname);
	buf_printf(out,
		   "<!doctype html><html lang=en><meta charset=utf-8>\n"
		   "<meta name=viewport content=\"width=device-width\">\n"
		   "<title>%s</title>\n%s<h1>%s</h1>\n",
		   title.data, style, title.data);
	add_machine(collector, out);
	if (number)
		TRY(add_interval(collector, &kept, number, out));
	else
		buf_add_text(
			out,
			"<p>Processes are listed once the first interval has ended.\n");
	buf_add_text(
		out,
		"<p><a href=/metrics>Metrics</a> <a href=/healthz>Health</a> ehprof " EHPROF_VERSION
		"\n");
	return NULL;
}
