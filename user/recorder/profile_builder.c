// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns counted stacks, and what was lost beside them, into a profile. */
#include "recorder/profile_builder.h"

#include "backend/thread_state.h"
#include "profile/sample_times.h"
#include "profile/thread_labels.h"
#include "recorder/process_table.h"
#include "symbols/kernel_mappings.h"
#include "util/clock.h"

/* The labels that the interval's owner gave one process. */
struct process_labels {
	int count; /* or LABELS_EXCLUDE, or LABELS_UNDECIDED */
	struct profile_label labels[];
};

struct build {
	const struct event_type *event;
	const struct interval_options *opts;
	const struct stack_counts *counts;
	struct profile *profile;
	struct stack_locations stack;
	struct map process_labels;
	struct recorder_counters *corrections;
	uint64_t undecided, undecided_weight;
};

static struct profile_label text_label(struct profile *profile, const char *key,
				       const char *text, size_t most)
{
	return (struct profile_label){
		.key = profile_intern(profile, key),
		.text = profile_intern_bytes(profile, text,
					     strnlen(text, most)),
	};
}

static struct profile_label number_label(struct profile *profile,
					 const char *key, int64_t number)
{
	return (struct profile_label){ .key = profile_intern(profile, key),
				       .number = number };
}

/* Whether each sample gets a label of that name from its thread. */
static bool is_own_label(const struct build *build, const char *key)
{
	return (build->opts->thread_labels && is_thread_label(key)) ||
	       (build->event->has_states && !strcmp(key, LABEL_STATE));
}

static struct process_labels *intern_labels(const struct build *build,
					    const struct sample_label *given,
					    int count)
{
	struct process_labels *kept =
		xmalloc(sizeof(*kept) + MAX(count, 0) * sizeof(*kept->labels));

	kept->count = MIN(count, 0);
	for (int i = 0; i < count; i++)
		if (!is_own_label(build, given[i].key))
			kept->labels[kept->count++] =
				text_label(build->profile, given[i].key,
					   given[i].value, 1u << 16);
	return kept;
}

static const struct process_labels *labels_of(struct build *build,
					      const struct process *process)
{
	struct process_labels *kept =
		map_get(&build->process_labels, (uintptr_t)process);
	struct sample_label given[MAX_PROCESS_LABELS];
	int count = 0;

	if (kept)
		return kept;
	if (build->opts->label)
		count = build->opts->label(build->opts->context, process,
					   given);
	kept = intern_labels(build, given, count);
	map_put(&build->process_labels, (uintptr_t)process, kept);
	return kept;
}

/* A sample of the profile, and the sum of the moments that it has had so far. */
struct open_sample {
	uint32_t index;
	uint64_t count, weight;
	int64_t values[EVENT_NR_VALUES];
};

/* Finds the sample for @stack, with the names that its code had at @time_ns. */
static struct open_sample open_sample(struct build *build,
				      const struct counted_stack *stack,
				      uint64_t time_ns)
{
	const struct process_labels *own = labels_of(build, stack->process);
	const struct ehprof_sample *sample = &stack->sample;
	struct profile_label labels[MAX_PROCESS_LABELS + 7],
		*label = labels + own->count;
	struct profile *profile = build->profile;
	struct open_sample open = { 0 };
	uint32_t lock;

	stack_locations_find(&build->stack, sample, time_ns);
	memcpy(labels, own->labels, (size_t)own->count * sizeof(*labels));
	if (build->opts->thread_labels) {
		*label++ = number_label(profile, LABEL_PID, sample->pid);
		*label++ = number_label(profile, LABEL_TID, sample->tid);
		*label++ = text_label(profile, LABEL_PROCESS,
				      stack->process->comm, 15);
		*label++ = text_label(profile, LABEL_COMM, sample->comm, 15);
	}
	if (build->event->has_states)
		*label++ = text_label(profile, LABEL_STATE,
				      thread_state_name(sample_state(sample)),
				      16);
	if (build->stack.wait)
		*label++ =
			text_label(profile, LABEL_WAIT, build->stack.wait, 15);
	lock = stack->lock ?
		       stack_locations_add_lock(&build->stack, stack->lock) :
		       0;
	if (lock)
		*label++ = (struct profile_label){
			.key = profile_intern(profile, LABEL_LOCK), .text = lock
		};
	open.index = profile_add_sample(profile, build->stack.locations.items,
					build->stack.locations.count, labels,
					(size_t)(label - labels), open.values);
	return open;
}

/* A moment gets what it adds to the sum, so that rounding loses nothing. */
static void add_moment(struct build *build, struct open_sample *open,
		       const struct stack_moment *moment)
{
	struct profile *profile = build->profile;
	int64_t *total =
		profile->values.items + (size_t)open->index * EVENT_NR_VALUES;
	int64_t part[EVENT_NR_VALUES];

	memcpy(part, open->values, sizeof(part));
	open->count += moment->count;
	open->weight += moment->weight;
	build->event->values(open->count, open->weight,
			     (uint64_t)profile->period, open->values);
	for (size_t i = 0; i < EVENT_NR_VALUES; i++) {
		part[i] = open->values[i] - part[i];
		total[i] += part[i];
	}
	profile_add_time(profile, open->index,
			 (int64_t)(moment->time_ns - build->counts->start_ns),
			 part);
}

/* Notes how @count of the backend's samples ended, once they had names. */
static void close_sample(struct build *build, const struct counted_stack *stack,
			 const struct open_sample *open, uint64_t count)
{
	struct recorder_counters *corrections = build->corrections;

	corrections->stops[stack->sample.stop_reason] -= count;
	corrections->stops[build->stack.stop_reason] += count;
	corrections->weighted_stops[build->stack.stop_reason] +=
		(uint64_t)open->values[0];
	if (build->stack.derived)
		corrections->derived += count;
}

static void add_plain_stack(struct build *build, struct counted_stack *stack)
{
	const struct stack_moment *moments = build->counts->moments.items;
	struct open_sample open =
		open_sample(build, stack, stack->sample.time_ns);

	for (uint32_t link = stack->first_moment; link;
	     link = moments[link - 1].next)
		add_moment(build, &open, &moments[link - 1]);
	close_sample(build, stack, &open, stack->count);
}

static int earliest_first(const void *a, const void *b)
{
	return COMPARE(((const struct stack_moment *)a)->time_ns,
		       ((const struct stack_moment *)b)->time_ns);
}

/* Symbolizes the stack anew for each stretch of time in which its names hold. */
static void add_timed_stack(struct build *build, struct counted_stack *stack)
{
	const struct stack_moment *next = stack->times.items;
	const struct stack_moment *end = next + stack->times.count;

	vec_sort(&stack->times, earliest_first);
	while (next < end) {
		const struct stack_moment *first = next;
		struct open_sample open =
			open_sample(build, stack, first->time_ns);

		do
			add_moment(build, &open, next++);
		while (next < end &&
		       next->time_ns < build->stack.same_until_ns);
		close_sample(build, stack, &open, (uint64_t)(next - first));
	}
}

static void add_stack(struct build *build, struct counted_stack *stack)
{
	int labels = labels_of(build, stack->process)->count;

	if (labels == LABELS_UNDECIDED) {
		build->undecided += stack->count;
		build->undecided_weight += stack->sample.weight;
	} else if (labels != LABELS_EXCLUDE && stack->times.count) {
		add_timed_stack(build, stack);
	} else if (labels != LABELS_EXCLUDE) {
		add_plain_stack(build, stack);
	}
}

/* Keeps the profile's total true. Returns how many samples the loss stands for. */
static uint64_t add_lost(struct build *build, const char *cause, bool undecided,
			 uint64_t count, uint64_t weight)
{
	const struct interval_options *opts = build->opts;
	struct sample_label given[MAX_PROCESS_LABELS];
	struct profile_label labels[MAX_PROCESS_LABELS + 2];
	AUTO_FREE struct process_labels *own = NULL;
	struct profile *profile = build->profile;
	int64_t values[EVENT_NR_VALUES];
	uint32_t location;

	build->event->values(count, weight, (uint64_t)profile->period, values);
	if (!count)
		return (uint64_t)values[0];
	own = intern_labels(build, given,
			    opts->label_lost ?
				    opts->label_lost(opts->context, undecided,
						     given) :
				    0);
	if (own->count < 0)
		return (uint64_t)values[0];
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
	return (uint64_t)values[0];
}

static void add_losses(struct build *build, const struct drops *drops)
{
	for (int drop = 0; drop < EHPROF_NR_DROPS; drop++)
		build->corrections->weighted_drops[drop] +=
			add_lost(build, drop_describe(drop), false,
				 drops->count[drop], drops->weight[drop]);
	add_lost(build, "rule undecided", true, build->undecided,
		 build->undecided_weight);
	build->corrections->undecided += build->undecided;
}

static struct profile *empty_profile(const struct stack_counts *counts,
				     const struct event_type *event,
				     uint32_t rate_hz)
{
	struct profile *profile = profile_new();

	for (size_t i = 0; i < EVENT_NR_VALUES; i++)
		profile_add_type(profile, event->sample_types[i].type,
				 event->sample_types[i].unit);
	profile->period_type =
		profile->types[event->has_count_period ? 0 :
							 EVENT_NR_VALUES - 1];
	profile->period = (int64_t)(event->weight_per_second / rate_hz ?: 1);
	/* It counts back from now, since the clock may have been set meanwhile. */
	profile->time_ns = (int64_t)(clock_wall_ns() -
				     (clock_monotonic_ns() - counts->start_ns));
	profile->time_ns = MAX(profile->time_ns, 1);
	profile->duration_ns = (int64_t)counts->duration_ns;
	profile->time_step_ns = (int64_t)counts->step_ns;
	vec_reserve(&profile->times, counts->moments.count);
	vec_reserve(&profile->time_values,
		    counts->moments.count * EVENT_NR_VALUES);
	return profile;
}

void profile_builder_free(struct profile_builder *builder)
{
	kernel_mappings_free(builder->from.kernel_mappings);
	kernel_names_free(&builder->kernel_names);
}

struct profile *profile_builder_build(struct profile_builder *builder,
				      const struct stack_counts *counts,
				      const struct interval_options *opts,
				      struct recorder_counters *corrections)
{
	struct profile *profile =
		empty_profile(counts, opts->event, builder->from.opts->rate_hz);
	struct build build = { .event = opts->event,
			       .opts = opts,
			       .counts = counts,
			       .profile = profile,
			       .stack = { builder->from, profile,
					  &builder->kernel_names },
			       .corrections = corrections };

	/* The main program may be one that the labels leave out. */
	if (!opts->label)
		stack_locations_add_main(&build.stack, counts);
	{
		LOCKED(&builder->lock);

		map_reserve(&build.stack.user_locations,
			    builder->last_nr_frames);
		vec_for_each(stack, &counts->stacks)
			add_stack(&build, *stack);
		builder->last_nr_frames = build.stack.user_locations.count;
	}
	add_losses(&build, &counts->drops);
	stack_locations_free(&build.stack);
	map_for_each(slot, &build.process_labels)
		free(slot->pointer);
	map_free(&build.process_labels);
	return profile;
}
