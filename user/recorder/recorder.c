// SPDX-License-Identifier: GPL-2.0-or-later
/* Wires a recorder's parts together, and drains its backend. */
#include "recorder/recorder.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "recorder/drain_priority.h"
#include "recorder/recorder_state.h"
#include "symbols/kernel_mappings.h"
#include "util/clock.h"

#define SWEEP_NS (900 * NS_PER_MS)
/* This long after a stop, every idle file has been closed. */
#define QUIET_NS (4 * NS_PER_SECOND)
/* While there are few, a process outlasts its last interval, to spare /proc. */
#define FEW_PROCESSES 1024
#define PROCESS_GRACE_NS (20 * NS_PER_SECOND)
#define SAMPLES_PER_PRIORITY_CHECK 128

static void notice_runtimes(struct recorder *rec,
			    const struct ehprof_sample *sample)
{
	struct runtime_stack stack = stack_locations_user_half(sample);

	runtimes_notice(rec->runtimes, &stack);
}

/* Starts reading all that the profile will need to know of a new stack. */
static void meet_stack(struct recorder *rec, struct stack_counts *counts,
		       struct counted_stack *stack)
{
	const uint64_t *frames = sample_user(&stack->sample);
	bool has_jit_code = false;

	if (!stack->process)
		stack->process =
			process_table_get(&rec->processes, &stack->sample);
	for (size_t i = 0, count = stack->sample.nr_user; i < count; i++) {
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
	if (rec->opts.no_symbols)
		return;
	if (has_jit_code)
		stack_counts_keep_times(counts, stack);
	if (has_jit_code || stack->sample.nr_interp)
		notice_runtimes(rec, &stack->sample);
}

/* Counts a finished sample in every interval. */
static void deliver(struct recorder *rec, const struct ehprof_sample *sample)
{
	/* Without a description, a stack's own bytes say which process it is of. */
	const struct process *process =
		rec->opts.describe_processes ?
			process_table_get(&rec->processes, sample) :
			NULL;

	if (!(++rec->stats.samples % SAMPLES_PER_PRIORITY_CHECK))
		drain_priority_check();
	rec->stats.stops[sample->stop_reason]++;
	vec_for_each(each, &rec->intervals) {
		struct counted_stack *stack = stack_counts_add(
			&(*each)->counts, sample, process, rec->now_ns);

		if (stack->count == 1)
			meet_stack(rec, &(*each)->counts, stack);
		else if (stack->times.items)
			notice_runtimes(rec, sample);
		if (stack->sample.stop_reason != sample->stop_reason &&
		    each == rec->intervals.items) {
			rec->stats.overflowed++;
			rec->stats.stops[sample->stop_reason]--;
			rec->stats.stops[EHPROF_STOP_NO_ROOM]++;
		}
	}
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

static void handle_unwound(void *context, const struct ehprof_sample *sample,
			   enum copy_outcome outcome)
{
	struct recorder *rec = context;

	rec->stats.deferred_maps += outcome == COPY_FINISHED_BY_DEFERRED_MAPS;
	if (outcome == COPY_WAITS)
		read_names_early(rec, sample);
	else
		deliver(rec, sample);
}

static void handle_sample(struct recorder *rec,
			  const struct ehprof_sample *sample)
{
	bool has_copy = sample->record.flags & EHPROF_SAMPLE_STACK_COPY;

	if (!rec->first_sample_ns)
		rec->first_sample_ns = rec->now_ns;
	if (rec->now_ns - rec->first_sample_ns > NS_PER_SECOND) {
		rec->stats.warm_samples++;
		rec->stats.warm_in_kernel += !has_copy;
	}
	if (has_copy) {
		/* The process may be gone by the time that the stack is finished. */
		if (rec->opts.describe_processes)
			process_table_get(&rec->processes, sample);
		copy_unwinder_add(rec->copies, sample);
	} else {
		rec->stats.in_kernel++;
		deliver(rec, sample);
	}
}

static void handle_record(void *context, const struct ehprof_record *record)
{
	const struct ehprof_dso_notice *notice = (const void *)record;
	struct recorder *rec = context;

	if (record->type == EHPROF_RECORD_SAMPLE && record_check_sample(record))
		handle_sample(rec, (const void *)record);
	else if (record->type == EHPROF_RECORD_MAPPINGS &&
		 record_check_mappings(record))
		copy_unwinder_add_mappings(rec->copies, (const void *)record);
	else if (record->type == EHPROF_RECORD_DSO &&
		 record->size >= sizeof(*notice))
		dso_cache_get(&rec->dsos, notice->id);
}

void recorder_drain(struct recorder *rec)
{
	rec->now_ns = rec->dsos.now_ns = clock_monotonic_ns();
	rec->backend->ops->drain(rec->backend, handle_record, rec);
	copy_unwinder_retry(rec->copies, false);
}

/* The horizon is when the oldest stack that is still held could have arrived. */
static void sweep(struct recorder *rec)
{
	uint64_t copies_ns = copy_unwinder_oldest_ns(rec->copies);
	uint64_t horizon_ns = MIN(rec->now_ns, copies_ns);

	vec_for_each(each, &rec->intervals)
		horizon_ns = MIN(horizon_ns, (*each)->holds_from_ns);
	if (dso_loader_sweep(&rec->loader, horizon_ns, copies_ns))
		copy_unwinder_forget_rules(rec->copies);
	if (rec->processes.processes.count <= FEW_PROCESSES)
		horizon_ns -= MIN(horizon_ns, PROCESS_GRACE_NS);
	process_table_sweep(&rec->processes, horizon_ns);
}

static void *run_drain_thread(void *context)
{
	struct recorder *rec = context;
	const struct work_pool *pool = &rec->loader.pool;
	struct pollfd fds[] = { { rec->dsos.wake_fd, POLLIN },
				{ rec->backend->poll_fd, POLLIN } };
	uint64_t swept_ns = 0, active_ns = 0;
	LOCKED(&rec->lock);

	while (!rec->closing) {
		size_t awaited = 0;
		eventfd_t count;
		int timeout_ms;

		recorder_drain(rec);
		if (rec->now_ns - swept_ns >= SWEEP_NS) {
			swept_ns = rec->now_ns;
			sweep(rec);
		}
		if (rec->sampling || pool->queue.count || pool->running.count)
			active_ns = rec->now_ns;
		timeout_ms = rec->now_ns - active_ns > QUIET_NS ?
				     -1 :
				     rec->limits.drain_ms;
		if (recorder_has_waiting_copies(rec) &&
		    dso_loader_is_behind(&rec->loader, UINT64_MAX))
			awaited = pool->nr_threads;
		UNLOCKED(&rec->lock);

		drain_priority_check();
		drain_priority_raise();
		/* Until the loaders have run, every sample comes with a stack copy. */
		if (awaited) {
			drain_priority_lend(&rec->lock, pool->threads, awaited);
			timeout_ms = DRAIN_PRIORITY_LOAN_GAP_MS;
		}
		if (poll(fds, ARRAY_SIZE(fds), timeout_ms) > 0 &&
		    fds[0].revents)
			eventfd_read(fds[0].fd, &count);
	}
	return NULL;
}

struct error *recorder_open(const struct recorder_options *opts,
			    struct recorder **out)
{
	AUTO_FREE struct recorder *rec = xcalloc(1, sizeof(*rec));
	AUTO_CLOSE int wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);

	if (wake_fd < 0)
		return error_from_errno("cannot make an event descriptor");
	rec->opts = *opts;
	recorder_options_complete(&rec->opts, &rec->limits);
	recorder_limits_apply(&rec->limits);
	drain_priority_allow();
	TRY(recorder_options_open_backend(&rec->opts, &rec->limits,
					  &rec->backend));

	drain_priority_init_lock(&rec->lock);
	rec->runtimes = runtimes_new();
	rec->dsos = (struct dso_cache){ &rec->lock, rec->backend, &rec->limits,
					take_fd(&wake_fd) };
	dso_loader_init(&rec->loader, &rec->dsos, &rec->opts, rec->runtimes);
	rec->copies = copy_unwinder_new(&rec->loader, handle_unwound, rec);
	rec->processes = (struct process_table){ &rec->dsos, rec->runtimes,
						 opts->describe_processes };
	pthread_mutex_init(&rec->builder.lock, NULL);
	rec->builder.from = (struct name_sources){
		&rec->opts, &rec->dsos, rec->runtimes,
		kernel_mappings_new(&rec->backend->kernel_anchor)
	};
	*out = TAKE(rec);
	return NULL;
}

struct error *recorder_start(struct recorder *rec)
{
	LOCKED(&rec->lock);

	if (rec->sampling)
		return NULL;
	if (!rec->has_drainer)
		TRY(thread_start(&rec->drainer, "ehprof-drain",
				 run_drain_thread, rec));
	rec->has_drainer = true;
	TRY(rec->backend->ops->start(rec->backend));
	rec->sampling = true;
	eventfd_write(rec->dsos.wake_fd, 1);
	return NULL;
}

void recorder_stop(struct recorder *rec)
{
	rec->backend->ops->stop(rec->backend);
	LOCKED(&rec->lock);

	rec->sampling = false;
}

static bool stop_threads(struct recorder *rec)
{
	LOCKED(&rec->lock);

	rec->closing = true;
	eventfd_write(rec->dsos.wake_fd, 1);
	if (rec->has_drainer) {
		UNLOCKED(&rec->lock);

		pthread_join(rec->drainer, NULL);
	}
	return dso_loader_close(&rec->loader);
}

void recorder_close(struct recorder *rec)
{
	if (!rec)
		return;
	recorder_stop(rec);
	/* A thread that is stuck may wake at any time, so it keeps all memory. */
	if (!stop_threads(rec)) {
		if (rec->backend->ops->abandon)
			rec->backend->ops->abandon(rec->backend,
						   rec->dsos.wake_fd);
		return;
	}
	rec->backend->ops->close(rec->backend);
	process_table_sweep(&rec->processes, UINT64_MAX);
	copy_unwinder_free(rec->copies);
	dso_cache_free(&rec->dsos);
	runtimes_free(rec->runtimes);
	profile_builder_free(&rec->builder);
	vec_free(&rec->intervals);
	close_at(&rec->dsos.wake_fd);
	free(rec);
}

void recorder_stats(struct recorder *rec, struct recorder_counters *stats)
{
	LOCKED(&rec->lock);

	*stats = rec->stats;
	rec->backend->ops->stats(rec->backend, &stats->kernel);
	/* Symbolizing can move a stack to another stop reason, whose count then falls. */
	for (int i = 0; i < EHPROF_NR_STOP_REASONS; i++) {
		if (rec->limits.counters_never_fall)
			stats->stops[i] = rec->reported_stops[i] =
				MAX(stats->stops[i], rec->reported_stops[i]);
		if (stop_reason_is_complete(i))
			stats->complete += stats->stops[i];
	}
	stats->dsos = rec->dsos.by_id.count;
	stats->processes = rec->processes.processes.count;
}

uint32_t recorder_features(const struct recorder *rec)
{
	return rec->backend->features;
}

const char *recorder_next_hint(struct recorder *rec)
{
	/* The kernel lowers its limit when it finds its interrupts slow. */
	if (!rec->throttle_hinted &&
	    rec->opts.rate_hz / 2 > event_type_max_rate_hz(rec->opts.event)) {
		rec->throttle_hinted = true;
		return "kernel.perf_event_max_sample_rate fell meanwhile, so totals may be low: start again, and the rate is fitted to it";
	}
	return runtimes_next_hint(rec->runtimes);
}
