// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the table of functions. */
#include "formats/format_writers.h"

#include <inttypes.h>

#include "formats/leak_table.h"
#include "formats/text_table.h"
#include "formats/wait_table.h"
#include "profile/events.h"
#include "profile/groups.h"
#include "profile/waiting_code.h"
#include "util/text.h"

#define BUSIEST_PROCESSES 5

void text_report_add_name(struct buf *out, const struct name *name)
{
	text_add_printable(out, name->text);
	if (name->kind == FRAME_KERNEL)
		buf_add_text(out, " [k]");
}

static void add_processes(struct buf *out, const struct view *view,
			  int64_t whole)
{
	AUTO_VEC group_list programs = { 0 };
	size_t count = 0, shown = 0;

	groups_find(&programs, view, GROUP_PROGRAM, NULL, BY_SELF);
	vec_for_each(program, &programs)
		count += !program->is_rest;
	if (count < 2)
		return;
	buf_add_text(out, view->compared ? "Processes that changed most:\n" :
					   "Busiest processes:\n");
	vec_for_each(program, &programs) {
		if (program->is_rest || shown++ >= BUSIEST_PROCESSES)
			continue;
		text_table_add_amount(out, view, program->sums.total,
				      program->sums.base_total, whole);
		buf_add_char(out, ' ');
		text_add_printable(out, program->text);
		if (program->nr_pids == 1)
			buf_printf(out, " (pid %" PRId64 ")", program->pid);
		else if (program->nr_pids)
			buf_printf(out, " (%zu processes)", program->nr_pids);
		buf_add_char(out, '\n');
	}
}

static void add_functions(struct buf *out, const struct view *view,
			  const struct totals *totals, size_t limit)
{
	text_table_add_heading(out, view, "SELF");
	text_table_add_heading(out, view, "TOTAL");
	buf_add_text(out, " FUNCTION\n");
	for (size_t i = 0; i < text_table_rows(totals->list.count, limit);
	     i++) {
		text_table_add_sums(out, view, &totals->list.items[i],
				    totals->sum);
		text_table_add_function(out, totals->list.items[i].name);
	}
	text_table_add_footer(out, totals->list.count, limit, "functions");
}

/* A wall clock misses most short waits, and so cannot count them. */
static void add_waits(struct buf *out, const struct view *view,
		      const struct frame_names *names,
		      const struct totals *totals, size_t limit)
{
	CLEANUP(long_waits_free) struct long_waits waits;

	long_waits_init(&waits, view->profile, names);
	if (profile_wait_value(view->profile) >= 0)
		wait_table_add_functions(out, view, names, totals, &waits,
					 limit);
	else
		add_functions(out, view, totals, limit);
	wait_table_add_waits(out, view, names, &waits);
}

void text_report_write(const struct view *whole, enum totals_order order,
		       size_t limit, struct buf *out)
{
	CLEANUP(waiting_code_free) struct profile waiting = { .nr_types = 0 };
	bool has_waits = order == BY_SELF &&
			 waiting_code_init(&waiting, whole->profile);
	AUTO_FRAME_NAMES struct frame_names names;
	struct view view = *whole;
	struct totals totals;

	if (has_waits)
		view.profile = &waiting;
	frame_names_init(&names, view.profile);
	totals_init(&totals, &view, &names);
	totals_sort(&totals, order);

	text_table_add_summary(out, &view);
	/* A process that waits most is not the busiest. */
	if (!has_waits)
		add_processes(out, &view, totals.sum);
	buf_add_char(out, '\n');
	/* A comparison has no times, and a count is no length. */
	if (has_waits && !view.compared && view.value == 1)
		add_waits(out, &view, &names, &totals, limit);
	else
		add_functions(out, &view, &totals, limit);
	vec_free(&totals.list);
	if (!view.compared)
		leak_table_add(out, view.profile, &names, limit, "\n");
}
