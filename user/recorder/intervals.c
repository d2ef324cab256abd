// SPDX-License-Identifier: GPL-2.0-or-later
/* Cuts a recording into intervals, and makes a profile of each. */
#include "recorder/recorder.h"
#include "recorder/heap/heap_interval.h"
#include "recorder/threads/open_waits.h"
#include "recorder/threads/wall_clock.h"
#include "util/clock.h"
#include "util/memory_turns.h"

#define RUNTIMES_NS (5 * NS_PER_SECOND)

/* Returns what the interval has counted, and starts it anew at @end_ns. */
static struct stack_counts restart(struct interval *interval, uint64_t end_ns)
{
	struct ehprof_stats before = interval->stats_at_start,
			    *now = &interval->stats_at_start;
	struct stack_counts counts = interval->counts;
	struct recorder *rec = interval->rec;

	rec->backend->ops->stats(rec->backend, now);
	for (int drop = 0; drop < EHPROF_NR_DROPS; drop++) {
		counts.drops.count[drop] =
			now->drops[drop] - before.drops[drop];
		counts.drops.weight[drop] =
			now->dropped_weight[drop] - before.dropped_weight[drop];
	}
	counts.duration_ns = end_ns - counts.start_ns;
	interval->counts = (struct stack_counts){ &rec->limits, end_ns };
	return counts;
}

struct interval *interval_open(struct recorder *rec,
			       const struct interval_options *opts)
{
	struct interval *interval = xcalloc(1, sizeof(*interval));

	/* What has been waited, and what is in the rings, is from before the interval. */
	open_waits_take(rec);
	LOCKED(&rec->lock);

	open_waits_count(rec);
	recorder_drain(rec);
	interval->rec = rec;
	interval->opts = *opts;
	interval->opts.event = opts->event ?: rec->opts.event;
	if (interval->opts.event->fallback == rec->opts.event)
		interval->opts.event = rec->opts.event;
	if (interval->opts.event->polls)
		interval->opts.sampler = wall_clock_new(interval);
	if (rec->heap)
		interval->opts.sampler = heap_interval_new(interval);
	interval->holds_from_ns = rec->now_ns;
	restart(interval, rec->now_ns);
	vec_push(&rec->intervals, interval);
	return interval;
}

void interval_close(struct interval *interval)
{
	if (!interval)
		return;
	LOCKED(&interval->rec->lock);

	vec_remove(&interval->rec->intervals, interval);
	if (interval->opts.sampler && interval->opts.sampler->close)
		interval->opts.sampler->close(interval->opts.sampler);
	stack_counts_free(&interval->counts);
	free(interval);
}

static struct stack_counts cut(struct interval *interval, bool *is_oldest)
{
	struct recorder *rec = interval->rec;
	struct interval_sampler *sampler = interval->opts.sampler;
	struct stack_counts counts;
	uint64_t end_ns;

	if (sampler && sampler->catch_up)
		sampler->catch_up(sampler);
	open_waits_take(rec);
	LOCKED(&rec->lock);

	recorder_drain(rec);
	end_ns = rec->now_ns;
	open_waits_count(rec);
	/* No later profile may come to take the stack copies that wait. */
	if (!rec->sampling || sampler)
		recorder_finish_copies(rec);
	/* Samples that arrived while copies were finished are in this interval too. */
	if (rec->sampling && sampler)
		end_ns = rec->now_ns;
	if (sampler && sampler->flush)
		sampler->flush(sampler);
	counts = restart(interval, end_ns);
	*is_oldest = rec->intervals.items[0] == interval;
	recorder_wait_for_names(rec);
	return counts;
}

struct profile *interval_take(struct interval *interval)
{
	bool is_oldest;
	CLEANUP(stack_counts_free)
	struct stack_counts counts = cut(interval, &is_oldest);
	struct recorder_counters corrections = { 0 };
	struct recorder *rec = interval->rec;
	struct profile *profile;

	runtimes_catch_up(rec->runtimes, clock_monotonic_ns() + RUNTIMES_NS);
	{
		IN_MEMORY_TURN();

		profile = profile_builder_build(&rec->builder, &counts,
						&interval->opts, &corrections);
	}
	if (interval->opts.sampler && interval->opts.sampler->finish)
		profile = interval->opts.sampler->finish(interval->opts.sampler,
							 profile);
	LOCKED(&rec->lock);

	if (is_oldest)
		recorder_stats_correct(&rec->stats, &corrections);
	interval->holds_from_ns = interval->counts.start_ns;
	return profile;
}

uint64_t interval_last_end_ns(struct interval *interval)
{
	LOCKED(&interval->rec->lock);

	return interval->counts.start_ns;
}
