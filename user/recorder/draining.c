// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes each record from the backend to the part of the recorder that it is for. */
#include "backend/thread_state.h"
#include "recorder/crashes.h"
#include "recorder/drain_priority.h"
#include "recorder/heap/heap_blocks.h"
#include "recorder/lock_places.h"
#include "util/clock.h"

#define SAMPLES_PER_PRIORITY_CHECK 128

static void notice_runtimes(struct recorder *rec,
			    const struct ehprof_sample *sample)
{
	struct runtime_stack stack = stack_locations_user_half(sample);

	runtimes_notice(rec->runtimes, &stack);
}

/* Starts reading all that a profile will need to know of a stack's frames. */
static void meet_frames(struct recorder *rec,
			const struct ehprof_sample *sample)
{
	const uint64_t *frames = sample_user(sample);
	bool has_jit_code = false;

	for (size_t i = 0, count = sample->nr_user; i < count; i++) {
		struct dso *dso = NULL;

		if (!(frames[i] & EHPROF_FRAME_IN_DSO))
			has_jit_code = true;
		else if (!i)
			dso = dso_cache_use_leaf(&rec->dsos, frames[i]);
		else if (i == 1 || frames[i] != frames[i - 1])
			dso = dso_cache_use_address(&rec->dsos, frames[i]);
		if (dso)
			dso_loader_want_address(&rec->loader, dso, frames[i]);
	}
	if (!rec->opts.no_symbols && (has_jit_code || sample->nr_interp))
		notice_runtimes(rec, sample);
}

static void meet_stack(struct recorder *rec, struct stack_counts *counts,
		       struct counted_stack *stack)
{
	struct runtime_stack user = stack_locations_user_half(&stack->sample);

	if (!stack->process)
		stack->process =
			process_table_get(&rec->processes, &stack->sample);
	if (!rec->opts.no_symbols && runtimes_has_jit_code(&user))
		stack_counts_keep_times(counts, stack);
	meet_frames(rec, &stack->sample);
	if (sample_is_unlock(&stack->sample))
		lock_places_find(rec, stack);
}

/* Its process can exit, and a sweep can come, before it is counted. */
void recorder_meet_sample(void *context, const struct ehprof_sample *sample)
{
	struct recorder *rec = context;

	process_table_get(&rec->processes, sample);
	meet_frames(rec, sample);
}

void recorder_meet_held_stack(struct recorder *rec,
			      const struct held_stack *stack)
{
	if (stack && stack->sample)
		recorder_meet_sample(rec, stack->sample);
}

/* Without a description, a stack's own bytes say which process it is of. */
static const struct process *described(struct recorder *rec,
				       const struct ehprof_sample *sample)
{
	return rec->opts.describe_processes ?
		       process_table_get(&rec->processes, sample) :
		       NULL;
}

static inline void count_in(struct interval *interval,
			    const struct ehprof_sample *sample,
			    const struct process *process)
{
	struct recorder *rec = interval->rec;
	struct counted_stack *stack = stack_counts_add(
		&interval->counts, sample, process, rec->now_ns);

	if (stack->count == 1)
		meet_stack(rec, &interval->counts, stack);
	else if (stack->times.items)
		notice_runtimes(rec, sample);
	if (stack->sample.stop_reason != sample->stop_reason &&
	    interval == rec->intervals.items[0]) {
		rec->stats.overflowed++;
		rec->stats.stops[sample->stop_reason]--;
		rec->stats.stops[EHPROF_STOP_NO_ROOM]++;
	}
}

void recorder_count(struct interval *interval,
		    const struct ehprof_sample *sample)
{
	struct recorder *rec = interval->rec;

	/* The counters have had the backend's own samples. */
	if (sample_state(sample) != THREAD_RUNNING &&
	    interval == rec->intervals.items[0]) {
		rec->stats.polled++;
		rec->stats.stops[sample->stop_reason]++;
	}
	count_in(interval, sample, described(rec, sample));
}

void recorder_count_aside(struct recorder *rec, struct stack_counts *counts,
			  const struct ehprof_sample *sample)
{
	struct counted_stack *stack = stack_counts_add(
		counts, sample, described(rec, sample), rec->now_ns);

	if (stack->count == 1)
		meet_stack(rec, counts, stack);
}

static inline void count_in_all(struct recorder *rec,
				const struct ehprof_sample *sample)
{
	const struct process *process = described(rec, sample);

	rec->stats.stops[sample->stop_reason]++;
	vec_for_each(each, &rec->intervals) {
		struct interval_sampler *sampler = (*each)->opts.sampler;

		if (sampler)
			sampler->count(sampler, sample);
		else
			count_in(*each, sample, process);
	}
}

static void deliver(struct recorder *rec, const struct ehprof_sample *sample)
{
	if (!(++rec->stats.samples % SAMPLES_PER_PRIORITY_CHECK))
		drain_priority_check();
	count_in_all(rec, sample);
}

void recorder_deliver_polled(struct recorder *rec,
			     const struct ehprof_sample *sample)
{
	rec->stats.polled++;
	count_in_all(rec, sample);
}

/*
 * Interpreted functions and perf maps go with their process, which may exit while a
 * stack copy waits. So they are read for as much of the stack as is known.
 */
static void read_names_early(struct recorder *rec,
			     const struct ehprof_sample *sample)
{
	struct runtime_stack stack = stack_locations_user_half(sample);

	if (rec->opts.no_symbols ||
	    (!stack.nr_interp && !runtimes_has_jit_code(&stack)))
		return;
	/* What is read is freed when the process is swept. */
	process_table_get(&rec->processes, sample);
	runtimes_notice(rec->runtimes, &stack);
}

static void deliver_crash(struct recorder *rec,
			  const struct ehprof_sample *sample)
{
	struct stack_counts *counts = crashes_add(rec, sample);

	if (counts)
		meet_stack(rec, counts, counts->stacks.items[0]);
}

void recorder_handle_unwound(void *context, const struct ehprof_sample *sample,
			     enum copy_outcome outcome)
{
	struct recorder *rec = context;

	if (WITH_PERF && outcome != COPY_WAITS && rec->backend->ops->unwound)
		rec->backend->ops->unwound(rec->backend, sample);
	if (WITH_PERF && sample->record.flags & SAMPLE_PROBE)
		return;
	rec->stats.deferred_maps += outcome == COPY_FINISHED_BY_DEFERRED_MAPS;
	if (outcome == COPY_WAITS)
		read_names_early(rec, sample);
	else if (sample->record.flags & EHPROF_SAMPLE_CRASH)
		deliver_crash(rec, sample);
	else if (sample->record.flags & SAMPLE_HELD)
		recorder_meet_held_stack(rec, thread_stacks_keep(&rec->stacks,
								 sample));
	else if (!rec->heap || (sample = heap_blocks_keep(rec->heap, sample)))
		deliver(rec, sample);
}

static void handle_crash(struct recorder *rec,
			 const struct ehprof_sample *sample)
{
	AUTO_FREE struct ehprof_sample *from_caller =
		crashes_leave_bad_call(sample);

	rec->stats.crashes++;
	described(rec, sample);
	copy_unwinder_add(rec->copies, from_caller ?: sample);
}

static void handle_sample(struct recorder *rec,
			  const struct ehprof_sample *sample)
{
	bool has_copy = sample->record.flags & EHPROF_SAMPLE_STACK_COPY;

	if (sample->record.flags & EHPROF_SAMPLE_CRASH) {
		handle_crash(rec, sample);
		return;
	}
	if (WITH_PERF && sample->record.flags & SAMPLE_PROBE) {
		copy_unwinder_add(rec->copies, sample);
		return;
	}
	if (sample_is_unlock(sample))
		lock_places_note(rec, sample);
	if (!rec->first_sample_ns)
		rec->first_sample_ns = rec->now_ns;
	if (rec->now_ns - rec->first_sample_ns > NS_PER_SECOND) {
		rec->stats.warm_samples++;
		rec->stats.warm_in_kernel += !has_copy;
	}
	vec_for_each(each, &rec->intervals)
		if ((*each)->opts.sampler && (*each)->opts.sampler->note)
			(*each)->opts.sampler->note((*each)->opts.sampler,
						    sample);
	if (has_copy) {
		/* The process may be gone by the time that the stack is finished. */
		described(rec, sample);
		copy_unwinder_add(rec->copies, sample);
	} else {
		rec->stats.in_kernel++;
		deliver(rec, sample);
	}
}

static void handle_mappings(struct recorder *rec,
			    const struct ehprof_mappings *list)
{
	copy_unwinder_add_mappings(rec->copies, list);
	thread_stacks_add_mappings(&rec->stacks, list);
	lock_places_add_mappings(rec, list);
}

static void handle_record(void *context, const struct ehprof_record *record)
{
	const struct ehprof_dso_notice *notice = (const void *)record;
	struct recorder *rec = context;

	if (record->type == EHPROF_RECORD_SAMPLE && record_check_sample(record))
		handle_sample(rec, (const void *)record);
	else if (record->type == EHPROF_RECORD_MAPPINGS &&
		 record_check_mappings(record))
		handle_mappings(rec, (const void *)record);
	else if (record->type == EHPROF_RECORD_DSO &&
		 record->size >= sizeof(*notice))
		dso_cache_get(&rec->dsos, notice->id);
}

void recorder_drain(struct recorder *rec)
{
	rec->now_ns = rec->dsos.now_ns = clock_monotonic_ns();
	if (rec->heap)
		rec->backend->copy_room =
			rec->limits.waiting_bytes -
			MIN(rec->limits.waiting_bytes,
			    copy_unwinder_waiting_bytes(rec->copies));
	rec->backend->ops->drain(rec->backend, handle_record, rec);
	copy_unwinder_retry(rec->copies, false);
}
