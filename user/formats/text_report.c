// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the text report. */
#include "formats/format_writers.h"

#include "util/text.h"

void text_report_add_name(struct buf *out, const struct name *name)
{
	text_add_printable(out, name->text);
	if (name->kind == FRAME_KERNEL)
		buf_add_text(out, " [k]");
}

static void add_share(struct buf *out, const struct view *view, int64_t value,
		      int64_t sum)
{
	char text[AMOUNT_SIZE];

	buf_printf(out, "%9s %6.2f%% ", view_amount(view, value, text),
		   percent_of(value, sum));
}

static void add_change(struct buf *out, const struct view *view, int64_t value,
		       int64_t base)
{
	char text[AMOUNT_SIZE], change[AMOUNT_SIZE + 1] = "+";

	view_amount(view, value - base, change + (value > base));
	buf_printf(out, "%9s %10s ", view_amount(view, value, text), change);
}

void text_report_write(const struct view *view, enum totals_order order,
		       size_t limit, struct buf *out)
{
	struct totals totals;
	AUTO_FRAME_NAMES struct frame_names names;
	size_t shown;

	frame_names_init(&names, view->profile);
	totals_init(&totals, view, &names);
	totals_sort(&totals, order);
	shown = limit ? MIN(limit, totals.list.count) : totals.list.count;

	view_describe(view, out);
	buf_add_text(
		out,
		view->compared ?
			"\n\n     SELF     CHANGE     TOTAL     CHANGE  FUNCTION\n" :
			"\n\n     SELF   SELF%     TOTAL  TOTAL%  FUNCTION\n");
	for (size_t i = 0; i < shown; i++) {
		const struct total *row = &totals.list.items[i];

		if (view->compared) {
			add_change(out, view, row->self, row->base_self);
			add_change(out, view, row->total, row->base_total);
		} else {
			add_share(out, view, row->self, totals.sum);
			add_share(out, view, row->total, totals.sum);
		}
		buf_add_char(out, ' ');
		text_report_add_name(out, row->name);
		buf_add_char(out, '\n');
	}
	if (shown < totals.list.count)
		buf_printf(out,
			   "\n%zu of %zu functions; --limit 0 shows all.\n",
			   shown, totals.list.count);
	vec_free(&totals.list);
}
