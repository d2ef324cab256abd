// SPDX-License-Identifier: GPL-2.0-or-later
/* The page at /, which lists the top processes. */
#include "service/server/routes.h"

#include <unistd.h>

#include "util/clock.h"
#include "util/text.h"

#define LINK_SECONDS "10"

static void add_links(struct buf *out, const char *filter)
{
	static const char start[] =
		"<a href=\"/debug/pprof/profile?seconds=" LINK_SECONDS;

	buf_printf(out,
		   "%s%s&amp;format=html\">flame graph</a> %s%s\">pprof</a>",
		   start, filter, start, filter);
}

static void add_table(const struct top_processes *top, struct buf *out)
{
	buf_printf(
		out,
		"<table><caption>The busiest processes by %s, over the last %.3g s</caption>\n"
		"<tr><th class=n>Share<th class=n>PID<th>Process<th>Service<th>Profile\n",
		top->event, (double)top->duration_ns / NS_PER_SECOND);
	for (size_t i = 0; i < top->count; i++) {
		const struct top_process *row = &top->rows[i];
		AUTO_FREE char *filter = xasprintf("&amp;pid=%ld", row->pid);

		buf_printf(out, "<tr><td class=n>%.1f%%<td class=n>%ld<td>",
			   100.0 * (double)row->value /
				   (double)MAX(top->total, 1),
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

void index_page_write(const struct top_processes *top, struct buf *out)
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
	if (top->duration_ns)
		add_table(top, out);
	else
		buf_add_text(
			out,
			"<p>Processes are listed once the first interval has ended.\n");
	buf_add_text(
		out,
		"<p><a href=/metrics>Metrics</a> <a href=/healthz>Health</a> ehprof " EHPROF_VERSION
		"\n");
}
