// SPDX-License-Identifier: GPL-2.0-or-later
/* Windows: stretches of a capture that each become a profile. */
#include <sys/ioctl.h>

#include "recorder/stack_counts.h"

#define RECHECK_NS (20 * NS_PER_MS)
#define LATE_MAPPINGS_NS (400 * NS_PER_MS)
#define RUNTIMES_NS (5 * NS_PER_SECOND)

struct interval {
	struct recorder *rec;
	struct interval_options opts;
	struct tally tally;
	/* The start of the tally that is being named, else of the current one. */
	uint64_t holds_from_ns;
	struct drops drops_so_far;
};

/* Returns what the module has dropped since the last call. */
static struct drops take_drops(struct interval *window)
{
	struct drops *before = &window->drops_so_far, since = { 0 };
	struct ehprof_stats stats;

	if (ioctl(window->rec->device, EHPROF_IOC_STATS, &stats))
		return since;
	for (int drop = 0; drop < EHPROF_NR_DROPS; drop++) {
		since.count[drop] = stats.drops[drop] - before->count[drop];
		since.weight[drop] =
			stats.dropped_weight[drop] - before->weight[drop];
		before->count[drop] = stats.drops[drop];
		before->weight[drop] = stats.dropped_weight[drop];
	}
	return since;
}

struct interval *interval_open(struct recorder *rec,
			       const struct interval_options *opts)
{
	struct interval *window = xcalloc(1, sizeof(*window));
	LOCKED(&rec->lock);

	/* What is in the rings is from before. */
	recorder_drain(rec);
	window->rec = rec;
	window->opts = *opts;
	window->holds_from_ns = window->tally.start_ns = rec->now_ns;
	take_drops(window);
	vec_push(&rec->windows, window);
	return window;
}

void interval_close(struct interval *window)
{
	struct recorder *rec;
	size_t kept = 0;

	if (!window)
		return;
	rec = window->rec;
	LOCKED(&rec->lock);

	vec_for_each(each, &rec->windows)
		if (*each != window)
			rec->windows.items[kept++] = *each;
	rec->windows.count = kept;
	tally_free(&window->tally);
	free(window);
}

void interval_count(struct interval *window, const struct ehprof_sample *sample,
		    const struct process *process)
{
	struct recorder *rec = window->rec;

	/* A sample is in every window, but the counters follow the oldest. */
	if (tally_add(&window->tally, rec, sample, process) ||
	    rec->windows.items[0] != window)
		return;
	rec->stats.overflowed++;
	rec->stats.stops[sample->stop_reason]--;
	rec->stats.stops[EHPROF_STOP_NO_ROOM]++;
}

uint64_t windows_horizon_ns(const struct recorder *rec)
{
	uint64_t horizon_ns = rec->now_ns;

	vec_for_each(window, &rec->windows)
		horizon_ns = MIN(horizon_ns, (*window)->holds_from_ns);
	return horizon_ns;
}

static void pause_briefly(struct recorder *rec)
{
	condition_wait_until(&rec->has_progress, &rec->lock,
			     clock_monotonic_ns() + RECHECK_NS);
}

/* Once sampling has stopped, no later profile will take the waiting spills. */
static void finish_spills(struct recorder *rec)
{
	uint64_t deadline_ns = rec->now_ns + LATE_MAPPINGS_NS;

	while (!rec->sampling && spills_oldest_ns(rec->spills) != UINT64_MAX) {
		if (loaders_are_behind(rec, UINT64_MAX))
			deadline_ns = rec->now_ns + LATE_MAPPINGS_NS;
		if (rec->now_ns > deadline_ns) {
			spills_retry(rec, true);
			return;
		}
		pause_briefly(rec);
		recorder_drain(rec);
	}
}

static struct tally cut(struct interval *window)
{
	struct recorder *rec = window->rec;
	uint64_t end_ns;
	struct tally tally;
	LOCKED(&rec->lock);

	recorder_drain(rec);
	end_ns = rec->now_ns;
	finish_spills(rec);
	tally = window->tally;
	tally.duration_ns = end_ns - tally.start_ns;
	tally.drops = take_drops(window);
	tally.feeds_stats = rec->windows.items[0] == window;
	memset(&window->tally, 0, sizeof(window->tally));
	window->tally.start_ns = end_ns;

	for (uint64_t since_ns = rec->now_ns;
	     loaders_are_behind(rec, since_ns);)
		pause_briefly(rec);
	return tally;
}

struct profile *interval_take(struct interval *window)
{
	CLEANUP(tally_free) struct tally tally = cut(window);
	struct recorder *rec = window->rec;
	struct profile *profile;

	runtimes_catch_up(rec->runtimes, clock_monotonic_ns() + RUNTIMES_NS);
	profile = tally_to_profile(&tally, rec, &window->opts);
	LOCKED(&rec->lock);

	window->holds_from_ns = window->tally.start_ns;
	return profile;
}
