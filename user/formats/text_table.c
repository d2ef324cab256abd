// SPDX-License-Identifier: GPL-2.0-or-later
/* The first line and the columns of the text reports. */
#include "formats/text_table.h"

#include "formats/format_writers.h"
#include "profile/events.h"
#include "util/text.h"

static bool is_truncated(const struct profile *profile,
			 const struct profile_sample *sample)
{
	const uint32_t *frames = profile_frames(profile, sample);

	/* Folded text has the thread's name below the marker. */
	for (uint32_t i = 1; i <= MIN(sample->nr_frames, 2); i++)
		if (text_starts_with(
			    profile_string(
				    profile,
				    location_function_name(
					    profile,
					    frames[sample->nr_frames - i])),
			    "[truncated"))
			return true;
	return false;
}

static void add_losses(struct buf *out, const struct view *view, uint32_t value,
		       const char *where)
{
	const struct profile *profile = view->profile;
	int64_t lost = 0, truncated = 0, whole = profile_total(profile, value);
	char text[AMOUNT_SIZE];

	for (size_t i = 0; i < profile->samples.count; i++) {
		if (profile_loss(profile, &profile->samples.items[i]))
			lost += profile_value(profile, i, value);
		else if (is_truncated(profile, &profile->samples.items[i]))
			truncated += profile_value(profile, i, value);
	}
	if (lost)
		buf_printf(out, "; %s (%.2f%%) lost%s",
			   view_amount(view, lost, text),
			   percent_of(lost, whole), where);
	if (truncated)
		buf_printf(out, "; %.2f%% truncated%s",
			   percent_of(truncated, whole), where);
}

void text_table_add_summary(struct buf *out, const struct view *view)
{
	view_describe(view, out);
	add_losses(out, view, view->value, "");
	if (view->compared)
		add_losses(out, view, 0, " in the base");
	buf_add_char(out, '\n');
}

void text_table_add_heading(struct buf *out, const struct view *view,
			    const char *heading)
{
	if (view->compared)
		buf_printf(out, "%9s %10s ", heading, "CHANGE");
	else
		buf_printf(out, "%9s %6s%% ", heading, heading);
}

void text_table_add_amount(struct buf *out, const struct view *view,
			   int64_t value, int64_t base, int64_t whole)
{
	char text[AMOUNT_SIZE], change[AMOUNT_SIZE + 1] = "+";

	buf_printf(out, "%9s ", view_amount(view, value, text));
	if (view->compared) {
		view_amount(view, value - base, change + (value > base));
		buf_printf(out, "%10s ", change);
	} else {
		buf_printf(out, "%6.2f%% ", percent_of(value, whole));
	}
}

void text_table_add_sums(struct buf *out, const struct view *view,
			 const struct total *row, int64_t whole)
{
	text_table_add_amount(out, view, row->self, row->base_self, whole);
	text_table_add_amount(out, view, row->total, row->base_total, whole);
}

void text_table_add_function(struct buf *out, const struct name *name)
{
	buf_add_char(out, ' ');
	text_report_add_name(out, name);
	buf_add_char(out, '\n');
}

void text_table_add_footer(struct buf *out, size_t count, size_t limit,
			   const char *things)
{
	if (limit && limit < count)
		buf_printf(out, "\n%zu of %zu %s; --limit 0 shows all.\n",
			   limit, count, things);
}
