// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes a table by process, thread, binary or label. */
#include "formats/format_writers.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

#include "formats/text_table.h"
#include "profile/groups.h"
#include "util/text.h"

#define MAX_LISTED_KEYS 20

static enum group_kind kind_of(const char *key)
{
	return !strcasecmp(key, "process") ? GROUP_PROCESS :
	       !strcasecmp(key, "thread")  ? GROUP_THREAD :
	       !strcasecmp(key, "binary")  ? GROUP_BINARY :
					     GROUP_LABEL;
}

static struct error *nothing_to_go_by(const struct profile *profile,
				      const char *key)
{
	AUTO_FREE bool *seen =
		xcalloc(profile_nr_strings(profile), sizeof(bool));
	AUTO_BUF struct buf keys = { 0 };
	size_t count = 0;

	vec_for_each(label, &profile->labels) {
		if (!seen[label->key] && count++ < MAX_LISTED_KEYS)
			buf_printf(&keys, "%s%.64s", keys.size ? ", " : "",
				   profile_string(profile, label->key));
		seen[label->key] = true;
	}
	return error_new("--by %s: no sample says its %s; the profile has %s%s",
			 key, key, count ? "the labels " : "no labels",
			 buf_text(&keys));
}

static void add_id(struct buf *out, int64_t id)
{
	if (id == NO_ID)
		buf_printf(out, "%8s ", "-");
	else
		buf_printf(out, "%8" PRId64 " ", id);
}

struct columns {
	bool self, pid, tid;
};

static void add_headings(struct buf *out, const struct view *view,
			 const struct columns *columns, const char *key)
{
	AUTO_FREE char *heading = text_printable(key);

	buf_add_char(out, '\n');
	if (columns->self)
		text_table_add_heading(out, view, "SELF");
	text_table_add_heading(out, view, "TOTAL");
	for (char *at = heading; *at; at++)
		*at = (char)toupper((unsigned char)*at);
	buf_printf(out, "%s%s %s\n", columns->pid ? "     PID " : "",
		   columns->tid ? "     TID " : "", heading);
}

static void add_row(struct buf *out, const struct view *view,
		    const struct columns *columns, const struct group *group,
		    int64_t whole)
{
	const struct total *sums = &group->sums;

	if (columns->self)
		text_table_add_amount(out, view, sums->self, sums->base_self,
				      whole);
	text_table_add_amount(out, view, sums->total, sums->base_total, whole);
	if (columns->pid)
		add_id(out, group->pid);
	if (columns->tid)
		add_id(out, group->number);
	buf_add_char(out, ' ');
	if (group->text)
		text_add_printable(out, *group->text ? group->text : "-");
	else
		buf_printf(out, "%" PRId64, group->number);
	buf_add_char(out, '\n');
}

struct error *group_report_write(const struct view *view, const char *key,
				 enum totals_order order, size_t limit,
				 struct buf *out)
{
	int64_t whole = profile_total(view->profile, view->value);
	enum group_kind kind = kind_of(key);
	struct columns columns = { .self = kind == GROUP_BINARY };
	AUTO_VEC group_list groups = { 0 };
	bool has_any = false;

	groups_find(&groups, view, kind, key, order);
	vec_for_each(group, &groups) {
		has_any |= !group->is_rest;
		columns.pid |= group->pid != NO_ID;
		columns.tid |= kind == GROUP_THREAD && group->number != NO_ID;
	}
	if (groups.count && !has_any)
		return nothing_to_go_by(view->profile, key);
	text_table_add_summary(out, view);
	add_headings(out, view, &columns, key);
	for (size_t i = 0; i < text_table_rows(groups.count, limit); i++)
		add_row(out, view, &columns, &groups.items[i], whole);
	text_table_add_footer(out, groups.count, limit, "rows");
	return NULL;
}
