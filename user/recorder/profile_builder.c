// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns counted stacks, and what was lost beside them, into a profile. */
#include "recorder/stack_locations.h"

/* The labels that the window's owner gave one process. */
struct process_labels {
	int count; /* or LABELS_EXCLUDE, or LABELS_UNDECIDED */
	struct profile_label labels[];
};

struct naming {
	struct recorder *rec;
	const struct interval_options *opts;
	struct profile *profile;
	struct stack_locations stack;
	struct map process_labels;
	bool feeds_stats;
	uint64_t undecided, undecided_weight;
};

static struct profile_label text_label(struct profile *profile, const char *key,
				       const char *text, size_t most)
{
	struct profile_label label = {
		.key = profile_intern(profile, key),
		.text = profile_intern_bytes(profile, text,
					     strnlen(text, most)),
	};

	return label;
}

static struct profile_label number_label(struct profile *profile,
					 const char *key, int64_t number)
{
	struct profile_label label = { .key = profile_intern(profile, key),
				       .number = number };

	return label;
}

static bool is_thread_label(const char *key)
{
	return !strcmp(key, LABEL_PID) || !strcmp(key, LABEL_TID) ||
	       !strcmp(key, LABEL_PROCESS) || !strcmp(key, LABEL_COMM);
}

static struct process_labels *intern_labels(const struct naming *naming,
					    const struct sample_label *given,
					    int count)
{
	struct process_labels *kept =
		xmalloc(sizeof(*kept) + MAX(count, 0) * sizeof(*kept->labels));

	kept->count = MIN(count, 0);
	for (int i = 0; i < count; i++)
		if (!naming->opts->thread_labels ||
		    !is_thread_label(given[i].key))
			kept->labels[kept->count++] =
				text_label(naming->profile, given[i].key,
					   given[i].value, 1u << 16);
	return kept;
}

static const struct process_labels *labels_of(struct naming *naming,
					      const struct process *process)
{
	struct process_labels *kept =
		map_get(&naming->process_labels, (uintptr_t)process);
	struct sample_label given[MAX_PROCESS_LABELS];
	int count = 0;

	if (kept)
		return kept;
	if (naming->opts->label)
		count = naming->opts->label(naming->opts->context, process,
					    given);
	kept = intern_labels(naming, given, count);
	map_put(&naming->process_labels, (uintptr_t)process, kept);
	return kept;
}

/* After a back-off, a sample of the clock stands for several periods. */
static uint64_t weighted_count(const struct naming *naming, uint64_t count,
			       uint64_t weight)
{
	int64_t values[EVENT_NR_VALUES];

	naming->rec->opts.event->values(
		count, weight, (uint64_t)naming->profile->period, values);
	return (uint64_t)values[0];
}

static void count_end(const struct naming *naming,
		      enum ehprof_stop_reason before, uint64_t count,
		      uint64_t weighted)
{
	struct recorder_counters *stats = &naming->rec->stats;
	LOCKED(&naming->rec->lock);

	stats->stops[before] -= count;
	stats->stops[naming->stack.end] += count;
	stats->weighted_stops[naming->stack.end] += weighted;
	if (naming->stack.derived)
		stats->derived += count;
}

/* Adds @count samples of @stack, whose locations have just been found. */
static void add_samples(struct naming *naming,
			const struct counted_stack *stack, uint64_t count,
			uint64_t weight)
{
	const struct process_labels *own = labels_of(naming, stack->process);
	const struct ehprof_sample *sample = &stack->sample;
	struct profile_label labels[MAX_PROCESS_LABELS + 5],
		*label = labels + own->count;
	struct profile *profile = naming->profile;
	uint64_t weighted = weighted_count(naming, count, weight);
	int64_t values[] = { (int64_t)weighted, (int64_t)weight };

	memcpy(labels, own->labels, (size_t)own->count * sizeof(*labels));
	if (naming->opts->thread_labels) {
		*label++ = number_label(profile, LABEL_PID, sample->pid);
		*label++ = number_label(profile, LABEL_TID, sample->tid);
		*label++ = text_label(profile, LABEL_PROCESS,
				      stack->process->comm, 15);
		*label++ = text_label(profile, LABEL_COMM, sample->comm, 15);
	}
	if (naming->stack.wait)
		*label++ =
			text_label(profile, LABEL_WAIT, naming->stack.wait, 15);
	profile_add_sample(profile, naming->stack.locations.items,
			   naming->stack.locations.count, labels,
			   (size_t)(label - labels), values);
	if (naming->feeds_stats)
		count_end(naming, sample->stop_reason, count, weighted);
}

static int earliest_first(const void *a, const void *b)
{
	return COMPARE(((const struct timed_weight *)a)->time_ns,
		       ((const struct timed_weight *)b)->time_ns);
}

/* Names the stack anew for each stretch of time in which its names hold. */
static void add_timed_stack(struct naming *naming, struct counted_stack *stack)
{
	const struct timed_weight *next = stack->times.items;
	const struct timed_weight *end = next + stack->times.count;

	vec_sort(&stack->times, earliest_first);
	while (next < end) {
		uint64_t count = 0, weight = 0;

		stack_locations_find(&naming->stack, &stack->sample,
				     next->time_ns);
		do {
			count++;
			weight += next++->weight;
		} while (next < end &&
			 next->time_ns < naming->stack.same_until_ns);
		add_samples(naming, stack, count, weight);
	}
}

static void add_stack(struct naming *naming, struct counted_stack *stack)
{
	int labels = labels_of(naming, stack->process)->count;

	if (labels == LABELS_UNDECIDED) {
		naming->undecided += stack->count;
		naming->undecided_weight += stack->sample.weight;
	} else if (labels != LABELS_EXCLUDE && stack->times.count) {
		add_timed_stack(naming, stack);
	} else if (labels != LABELS_EXCLUDE) {
		stack_locations_find(&naming->stack, &stack->sample,
				     stack->sample.time_ns);
		add_samples(naming, stack, stack->count, stack->sample.weight);
	}
}

/* So that a profile's total is true, whatever was lost on the way. */
static void add_lost(struct naming *naming, const char *cause, bool undecided,
		     uint64_t count, uint64_t weight)
{
	const struct interval_options *opts = naming->opts;
	struct sample_label given[MAX_PROCESS_LABELS];
	struct profile_label labels[MAX_PROCESS_LABELS + 2];
	AUTO_FREE struct process_labels *own = NULL;
	struct profile *profile = naming->profile;
	int64_t values[] = { (int64_t)weighted_count(naming, count, weight),
			     (int64_t)weight };
	uint32_t location;

	if (!count)
		return;
	own = intern_labels(naming, given,
			    opts->label_lost ?
				    opts->label_lost(opts->context, undecided,
						     given) :
				    0);
	if (own->count < 0)
		return;
	memcpy(labels, own->labels, (size_t)own->count * sizeof(*labels));
	if (opts->thread_labels) {
		labels[own->count++] = text_label(profile, LABEL_PROCESS,
						  LOST_PROCESS_NAME, 15);
		labels[own->count++] =
			text_label(profile, LABEL_COMM, LOST_PROCESS_NAME, 15);
	}
	location = stack_locations_marker(profile, "lost", cause);
	profile_add_sample(profile, &location, 1, labels, (size_t)own->count,
			   values);
}

static void add_losses(struct naming *naming, const struct drops *drops)
{
	struct recorder_counters *stats = &naming->rec->stats;

	for (int drop = 0; drop < EHPROF_NR_DROPS; drop++)
		add_lost(naming, drop_describe(drop), false, drops->count[drop],
			 drops->weight[drop]);
	add_lost(naming, "rule undecided", true, naming->undecided,
		 naming->undecided_weight);
	if (!naming->feeds_stats)
		return;
	LOCKED(&naming->rec->lock);

	stats->undecided += naming->undecided;
	for (int drop = 0; drop < EHPROF_NR_DROPS; drop++)
		stats->weighted_drops[drop] += weighted_count(
			naming, drops->count[drop], drops->weight[drop]);
}

static struct profile *empty_profile(const struct tally *tally,
				     const struct recorder_options *opts)
{
	struct profile *profile = profile_new();

	profile_add_type(profile, "samples", "count");
	profile_add_type(profile, opts->event->sample_types[1].type,
			 opts->event->sample_types[1].unit);
	profile->period_type = profile->types[1];
	profile->period = opts->event->weight_per_second ?
				  (int64_t)(NS_PER_SECOND / opts->rate_hz) :
				  1;
	profile->time_ns = (int64_t)(clock_wall_ns() -
				     (clock_monotonic_ns() - tally->start_ns));
	profile->duration_ns = (int64_t)tally->duration_ns;
	return profile;
}

struct profile *tally_to_profile(const struct tally *tally,
				 struct recorder *rec,
				 const struct interval_options *opts)
{
	struct profile *profile = empty_profile(tally, &rec->opts);
	struct naming naming = { .rec = rec,
				 .opts = opts,
				 .profile = profile,
				 .stack = { rec, profile },
				 .feeds_stats = tally->feeds_stats };

	/* That program may be one that the labels leave out. */
	if (!opts->label)
		stack_locations_add_main(&naming.stack, tally);
	{
		LOCKED(&rec->naming_lock);

		vec_for_each(stack, &tally->stacks)
			add_stack(&naming, *stack);
	}
	add_losses(&naming, &tally->drops);
	stack_locations_free(&naming.stack);
	map_for_each(slot, &naming.process_labels)
		free(slot->pointer);
	map_free(&naming.process_labels);
	return profile;
}
