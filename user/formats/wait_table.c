// SPDX-License-Identifier: GPL-2.0-or-later
/* Writes the table of an off-CPU profile: who waited, how often, and when longest. */
#include "formats/wait_table.h"

#include <inttypes.h>

#include "formats/format_writers.h"
#include "formats/text_table.h"
#include "profile/events.h"
#include "profile/groups.h"
#include "profile/sample_times.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/text.h"

/*
 * With coarse times, one entry can hold several waits, and gives their mean. A wall
 * clock sees a wait only now and then.
 */
static void add_length(struct buf *out, const struct view *view,
		       int64_t length_ns)
{
	const char *mark =
		view->profile->time_step_ns > PROFILE_FINEST_STEP_NS ? ">=" :
		profile_wait_value(view->profile) < 0		     ? "~" :
								       "";
	char text[AMOUNT_SIZE + 2];

	view_amount(view, length_ns, stpcpy(text, mark));
	buf_printf(out, "%10s ", length_ns ? text : "-");
}

static void add_wait(struct buf *out, const struct view *view,
		     const struct frame_names *names,
		     const struct long_wait *wait)
{
	const struct profile *profile = view->profile;
	const struct profile_sample *sample =
		&profile->samples.items[wait->sample];
	const struct profile_label *thread =
		frame_names_root_label(profile, sample);
	const struct profile_label *reason =
		profile_find_label(profile, sample, LABEL_WAIT);
	int64_t offset_ns =
		MAX(wait->end_ns, wait->length_ns) - wait->length_ns;
	int64_t start_ns = profile->time_ns + offset_ns;
	int64_t tid = sample_id(profile, sample, LABEL_TID);

	add_length(out, view, wait->length_ns);
	buf_printf(out, " %s.%03d UTC %+9.3f  ", UTC_TEXT("%F %T", start_ns),
		   (int)((uint64_t)start_ns / NS_PER_MS % 1000),
		   (double)offset_ns / NS_PER_SECOND);
	text_report_add_name(out, &names->list.items[wait->name]);
	if (wait->is_run) {
		buf_add_text(out, ", running");
	} else if (reason) {
		buf_add_text(out, ", ");
		text_add_printable(out, profile_string(profile, reason->text));
	}
	if (thread) {
		buf_add_text(out, ", in ");
		text_add_printable(out, profile_string(profile, thread->text));
	}
	if (tid != NO_ID)
		buf_printf(out, " (tid %" PRId64 ")", tid);
	buf_add_char(out, '\n');
}

void wait_table_add_functions(struct buf *out, const struct view *view,
			      const struct frame_names *names,
			      const struct totals *totals,
			      const struct long_waits *waits, size_t limit)
{
	size_t count = 0;

	buf_add_text(out, "   WAITED WAITED%    WAITS    LONGEST  FUNCTION\n");
	vec_for_each(total, &totals->list) {
		const struct wait_sums *sums =
			&waits->by_name[total->name - names->list.items];

		if (!total->self || (++count > limit && limit))
			continue;
		text_table_add_amount(out, view, total->self, 0, totals->sum);
		buf_printf(out, "%8" PRId64 " ", sums->count);
		add_length(out, view, sums->longest_ns);
		text_table_add_function(out, total->name);
	}
	text_table_add_footer(out, count, limit, "functions");
}

void wait_table_add_waits(struct buf *out, const struct view *view,
			  const struct frame_names *names,
			  const struct long_waits *waits)
{
	if (waits->list.count)
		buf_add_text(
			out,
			"\n    LENGTH  BEGAN AT                      SECONDS  WHERE\n");
	vec_for_each(wait, &waits->list)
		add_wait(out, view, names, wait);
}
