// SPDX-License-Identifier: GPL-2.0-or-later
/* The busiest processes of the last interval, and the page that lists them. */
#include "service/server/index_page.h"

#include <stdio.h>
#include <unistd.h>

#include "formats/push_batch.h"
#include "profile/subset.h"
#include "service/labels/process_labels.h"
#include "util/clock.h"
#include "util/map.h"
#include "util/text.h"

#define LINK_SECONDS "10"

struct counts {
	uint32_t process, service; /* strings */
	int64_t value;
};

static int busiest_first(const void *a, const void *b)
{
	return COMPARE(((const struct counts *)b)->value,
		       ((const struct counts *)a)->value);
}

static void add_row(struct census *census, const struct profile *profile,
		    const struct counts *counts)
{
	struct census_row *row = &census->rows[census->count++];
	char *comm;

	row->pid = strtol(profile_string(profile, counts->process), &comm, 10);
	row->value = counts->value;
	snprintf(row->comm, sizeof(row->comm), "%s", comm + (*comm == ' '));
	snprintf(row->service, sizeof(row->service), "%s",
		 profile_string(profile, counts->service));
}

static void count_processes(const struct profile *profile,
			    struct census *census)
{
	const int64_t *values = profile->values.items;
	uint32_t column = profile_default_value(profile);
	AUTO_VEC VEC(struct counts) counts_by_name = { 0 };
	AUTO_MAP struct map places = { 0 };

	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct profile_sample *sample =
			&profile->samples.items[i];
		const struct profile_label *process =
			profile_find_label(profile, sample, LABEL_TOP_PROCESS);
		const struct profile_label *service =
			profile_find_label(profile, sample, LABEL_SERVICE);
		int64_t value = values[i * profile->nr_types + column];
		size_t place;

		census->total += value;
		if (!process)
			continue;
		place = map_get_number(&places, process->text);
		if (place && counts_by_name.items) {
			counts_by_name.items[place - 1].value += value;
			continue;
		}
		vec_push(&counts_by_name,
			 { process->text, service ? service->text : 0, value });
		map_put_number(&places, process->text, counts_by_name.count);
	}
	vec_sort(&counts_by_name, busiest_first);
	for (size_t i = 0; i < MIN(counts_by_name.count, CENSUS_ROWS); i++)
		add_row(census, profile, &counts_by_name.items[i]);
}

struct profile *census_count(const struct profile *profile,
			     struct census *census)
{
	AUTO_SUBSET struct subset subset = { .from = profile };

	census->count = 0;
	census->total = 0;
	census->duration_ns = profile->duration_ns;
	count_processes(profile, census);

	subset_start(&subset);
	vec_for_each(comment, &profile->comments)
		vec_push(&subset.to->comments,
			 subset_string(&subset, *comment));
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct profile_label *label = profile_find_label(
			profile, &profile->samples.items[i], LABEL_TOP_PROCESS);

		subset_sample(&subset, i, label ? &label->key : NULL, !!label);
	}
	return TAKE(subset.to);
}

static void add_links(struct buf *out, const char *filter)
{
	static const char start[] =
		"<a href=\"/debug/pprof/profile?seconds=" LINK_SECONDS;

	buf_printf(out,
		   "%s%s&amp;format=html\">flame graph</a> %s%s\">pprof</a>",
		   start, filter, start, filter);
}

static void add_table(const struct census *census, struct buf *out)
{
	buf_printf(
		out,
		"<table><caption>The busiest processes by %s, over the last %.3g s</caption>\n"
		"<tr><th class=n>Share<th class=n>PID<th>Process<th>Service<th>Profile\n",
		census->event, (double)census->duration_ns / NS_PER_SECOND);
	for (size_t i = 0; i < census->count; i++) {
		const struct census_row *row = &census->rows[i];
		AUTO_FREE char *filter = xasprintf("&amp;pid=%ld", row->pid);

		buf_printf(out, "<tr><td class=n>%.1f%%<td class=n>%ld<td>",
			   100.0 * (double)row->value /
				   (double)MAX(census->total, 1),
			   row->pid);
		text_add_html(out, row->comm);
		buf_add_text(out, "<td>");
		text_add_html(out, row->service);
		buf_add_text(out, "<td>");
		if (row->pid > 0)
			add_links(out, filter);
		buf_add_char(out, '\n');
	}
	buf_add_text(out, "</table>\n");
}

void census_write_page(const struct census *census, struct buf *out)
{
	char hostname[HOST_NAME_MAX + 1] = "";
	AUTO_BUF struct buf title = { 0 };

	gethostname(hostname, sizeof(hostname) - 1);
	buf_add_text(&title, "ehprof on ");
	text_add_html(&title, hostname);
	buf_printf(
		out,
		"<!doctype html><html lang=en><meta charset=utf-8>\n"
		"<meta name=viewport content=\"width=device-width\">\n"
		"<title>%s</title>\n<style>\n"
		":root{color-scheme:light dark;font:15px/1.5 system-ui,sans-serif}\n"
		"body{max-width:60em;margin:2em auto;padding:0 1em}\n"
		"table{border-collapse:collapse;width:100%%}\n"
		"caption{text-align:left;padding:.5em 0;font-weight:600}\n"
		"td,th{text-align:left;padding:.2em .7em;border-top:1px solid #8884}\n"
		".n{text-align:right;font-variant-numeric:tabular-nums}\n"
		"a{margin-right:.6em}\n</style>\n<h1>%s</h1>\n<p>The whole machine: ",
		title.data, title.data);
	add_links(out, "");
	buf_add_text(out, "<p>A link samples for " LINK_SECONDS
			  " seconds before it answers.\n");
	if (census->duration_ns)
		add_table(census, out);
	else
		buf_add_text(
			out,
			"<p>Processes are listed once the first interval has ended.\n");
	buf_add_text(
		out,
		"<p><a href=/metrics>Metrics</a> <a href=/healthz>Health</a> ehprof " EHPROF_VERSION
		"\n");
}
