// SPDX-License-Identifier: GPL-2.0-or-later
/* Logs the samples and stacks that a recorder has lost. */
#include "service/loss_log.h"

#include "util/log.h"
#include "util/clock.h"

#define PAUSE_NS (60 * NS_PER_SECOND)

static void update(struct logged_loss *logged, uint64_t total,
		   const char *message, const char *cause, const char *event,
		   bool last)
{
	uint64_t now_ns = clock_monotonic_ns();

	if (total == logged->total ||
	    (logged->time_ns && now_ns - logged->time_ns < PAUSE_NS && !last))
		return;
	log_warn(message, "event", event, "cause", cause, "samples",
		 LOG_NUMBER((int64_t)(total - logged->total)));
	*logged = (struct logged_loss){ total, now_ns };
}

void loss_log_update(struct loss_log *log, struct recorder *recorder,
		     const char *event, bool last)
{
	struct recorder_counters stats;

	recorder_stats(recorder, &stats);
	for (int drop = 0; drop < EHPROF_NR_DROPS; drop++)
		update(&log->drops[drop], stats.kernel.drops[drop],
		       "lost samples", drop_describe(drop), event, last);
	update(&log->stackless, stats.overflowed,
	       "lost stacks for lack of memory: shorten the interval, or lower the frequency",
	       stop_reason_describe(EHPROF_STOP_NO_ROOM), event, last);
	update(&log->untracked, stats.heap.untracked,
	       "more of the heap may be in use than is shown: raise heap-rate",
	       "no room", event, last);
	update(&log->missed_frees, stats.heap.missed_frees,
	       "blocks were freed by calls that the heap library does not see",
	       "missed free", event, last);
	update(&log->undecided, stats.undecided,
	       "left out samples of processes that ended before a rule could be decided",
	       "rule undecided", event, last);
}
