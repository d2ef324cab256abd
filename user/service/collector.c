// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Each profile is built once, with the labels of threads. The history keeps those,
 * and the destinations get the same profile without them.
 */
#include "service/collector.h"

#include <unistd.h>

#include "formats/profile_read.h"
#include "profile/heap_values.h"
#include "profile/merge.h"
#include "profile/sample_times.h"
#include "profile/thread_labels.h"
#include "util/clock.h"
#include "util/log.h"
#include "util/map.h"
#include "util/text.h"
#include "util/thread.h"

#define MAX_TOTAL_STACKS 16384

/* An address from before a restart must not give another interval's samples. */
static uint64_t first_number(void)
{
	uint64_t noise[] = { clock_monotonic_ns(), clock_wall_ns(),
			     (uint64_t)getpid() };

	return (hash_bytes(noise, sizeof(noise), 0) % 900000 + 100000) *
	       10000000;
}

void collector_init(struct collector *self, struct sampling *sampling,
		    const struct config *config)
{
	size_t limit = (size_t)config->history_size ?:
			       history_default_limit(sampling->count,
						     config->capture.rate_hz);

	self->sampling = sampling;
	/* The index page is made from the last interval. */
	self->keeps_history = config->history_ns || config->listen;
	self->keeps_totals = config->listen;
	self->labeller.hides_thread_keys = self->keeps_history;
	pthread_mutex_init(&self->lock, NULL);
	process_labels_prepare(&self->labeller, &config->labels);
	for (size_t i = 0; i < sampling->count; i++) {
		self->numbers[i] = i ? self->numbers[0] : first_number();
		self->histories[i] = (struct history){ sampling->events[i],
						       config->history_ns,
						       limit };
	}
}

static void forget(struct collector *self, size_t event)
{
	history_clear(&self->histories[event]);
	profile_free(TAKE(self->totals[event]));
}

void collector_follow(struct collector *self, const struct config *config)
{
	LOCKED(&self->lock);
	const struct label_config *old = self->labeller.config;

	if (!filter_rules_keep_the_same(old->rules.items, old->rules.count,
					config->labels.rules.items,
					config->labels.rules.count))
		for (size_t i = 0; i < self->sampling->count; i++)
			forget(self, i);
	process_labels_prepare(&self->labeller, &config->labels);
}

void collector_free(struct collector *self)
{
	for (size_t i = 0; i < EHPROF_MAX_CAPTURES; i++)
		forget(self, i);
}

void collector_open_intervals(struct collector *self)
{
	struct interval_options options = {
		.thread_labels = self->keeps_history,
		.label = process_labels_get,
		.label_lost = process_labels_get_lost,
		.context = &self->labeller,
	};
	LOCKED(&self->lock);

	for (size_t i = 0; i < self->sampling->count; i++)
		self->intervals[i] =
			interval_open(self->sampling->recorders[i], &options);
}

void collector_close_intervals(struct collector *self)
{
	LOCKED(&self->lock);

	for (size_t i = 0; i < self->sampling->count; i++) {
		interval_close(TAKE(self->intervals[i]));
		profile_free(TAKE(self->early[i]));
	}
}

static bool keep_for_export(struct profile *profile,
			    struct profile_label *label)
{
	const char *key = profile_string(profile, label->key);

	if (!text_starts_with(key, HIDDEN_KEY_PREFIX))
		return !is_thread_label(key);
	label->key = profile_intern(profile, key + strlen(HIDDEN_KEY_PREFIX));
	return true;
}

/* Memory in use does not add up over time, so a sum keeps only the latest figure. */
static void forget_in_use(struct profile **sum)
{
	if (*sum && profile_is_heap(*sum)) {
		AUTO_PROFILE struct profile *whole = *sum;

		*sum = heap_profile_half(whole, NULL, HEAP_ALLOC_OBJECTS);
	}
}

static void add_to_totals(struct profile **totals, const struct profile *more)
{
	forget_in_use(totals);
	if (*totals && (*totals)->samples.count > MAX_TOTAL_STACKS)
		profile_free(TAKE(*totals));
	collector_merge(totals, more);
	profile_drop_times(*totals);
}

/* When the profile that was just taken ended, on CLOCK_BOOTTIME. */
static int64_t end_of(struct interval *interval)
{
	uint64_t end_ns = interval_last_end_ns(interval);

	return (int64_t)(clock_read_ns(CLOCK_BOOTTIME) -
			 (clock_monotonic_ns() - end_ns));
}

static struct profile *take(struct collector *self, size_t event)
{
	struct history *history = &self->histories[event];
	struct interval *interval = self->intervals[event];
	struct profile *profile;

	process_labels_prepare(&self->labeller, self->labeller.config);
	history_make_room(history);
	profile = interval_take(interval);
	profile->time_ns = MAX(end_of(interval) - profile->duration_ns, 1);
	if (self->keeps_history) {
		/* What is in use at a moment is no part of a stretch of the past. */
		AUTO_PROFILE struct profile *past =
			profile_is_heap(profile) ?
				heap_profile_allocations(profile) :
				NULL;

		history_add(history, past ?: profile, self->numbers[event]);
		profile_relabel(profile, keep_for_export);
	}
	/* Each interval would repeat the time of every block. */
	if (profile_is_heap(profile))
		profile_drop_times(profile);
	if (self->keeps_totals && self->sampling->events[event]->has_totals)
		add_to_totals(&self->totals[event], profile);
	return profile;
}

void collector_merge(struct profile **sum, const struct profile *more)
{
	struct error *err = NULL;

	*sum = *sum ?: profile_new();
	forget_in_use(sum);
	if (more->samples.count || !(*sum)->nr_types)
		err = profile_merge(*sum, more, NULL);
	else
		(*sum)->duration_ns += more->duration_ns;
	if (err)
		log_error("lost a profile", "error", err->message);
	error_free(err);
}

static void take_early(struct collector *self, size_t event)
{
	AUTO_PROFILE struct profile *part = take(self, event);

	collector_merge(&self->early[event], part);
}

struct profile *collector_take(struct collector *self, size_t event)
{
	LOCKED(&self->lock);
	struct profile *profile;

	if (self->early[event])
		take_early(self, event);
	profile = TAKE(self->early[event]) ?: take(self, event);
	self->numbers[event]++;
	return profile;
}

struct profile *collector_totals(struct collector *self, size_t event)
{
	struct profile *copy = NULL;
	LOCKED(&self->lock);

	if (self->intervals[event])
		take_early(self, event);
	if (!self->totals[event])
		return NULL;
	collector_merge(&copy, self->totals[event]);
	/* A scraper files the difference between two of them under this time. */
	copy->time_ns = (int64_t)clock_wall_ns();
	return copy;
}

struct error *collector_read_history(struct collector *self, size_t event,
				     const struct history_query *query,
				     struct history_extract *out)
{
	LOCKED(&self->lock);
	struct history *history = &self->histories[event];
	struct history_query bounded = *query;

	if (query->interval)
		return history_pprof(history, query, out);
	if (!history->span_ns)
		return error_usage(
			"the service keeps no history: set 'history' above 0");
	if (self->intervals[event])
		take_early(self, event);
	bounded.last_ns = MIN(query->last_ns ?: UINT64_MAX, history->span_ns);
	/* In the idle part of a duty cycle, the history ends before now. */
	if (!self->intervals[event] && history->last)
		bounded.last_ns -=
			MIN(clock_read_ns(CLOCK_BOOTTIME) -
				    (uint64_t)(history->last->start_ns +
					       history->last->duration_ns),
			    bounded.last_ns - 1);
	return history_pprof(history, &bounded, out);
}

struct error *collector_history_profile(struct collector *self, size_t event,
					const struct history_query *query,
					struct profile **out)
{
	CLEANUP(history_extract_free) struct history_extract extract = { 0 };

	TRY(collector_read_history(self, event, query, &extract));
	return profile_read_bytes(extract.pprof.data, extract.pprof.size, out);
}

void collector_history_stats(struct collector *self, size_t event,
			     struct history_stats *stats)
{
	LOCKED(&self->lock);
	const struct history *history = &self->histories[event];
	const struct chunk *first = history->first, *last = history->last;

	*stats = (struct history_stats){ history_bytes(history),
					 history->limit };
	if (!first)
		return;
	stats->seconds = (uint64_t)(last->start_ns + last->duration_ns -
				    first->start_ns) /
			 NS_PER_SECOND;
	if (first->interval < self->numbers[event]) {
		stats->first_interval = first->interval;
		stats->last_interval = self->numbers[event] - 1;
	}
}
