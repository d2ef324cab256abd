// SPDX-License-Identifier: GPL-2.0-or-later
/* Wires a recorder's parts together, and runs the thread that drains its backend. */
#include "recorder/recorder.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "recorder/crashes.h"
#include "recorder/drain_priority.h"
#include "recorder/heap/heap_backend.h"
#include "recorder/lock_places.h"
#include "recorder/threads/open_waits.h"
#include "recorder/walk_choice.h"
#include "symbols/kernel_mappings.h"
#include "util/clock.h"

#define SWEEP_NS (900 * NS_PER_MS)
/* This long after a stop, every idle file has been closed. */
#define QUIET_NS (4 * NS_PER_SECOND)
/* While there are few, a process outlasts its last interval, to spare /proc. */
#define FEW_PROCESSES 1024
#define PROCESS_GRACE_NS (20 * NS_PER_SECOND)
#define RECHECK_NS (20 * NS_PER_MS)

static struct walkers *walkers_of(const struct recorder *rec)
{
	return WITH_WALKERS ? runtimes_walkers(rec->runtimes) : NULL;
}

/* A heap's stacks are too old: their code may have been replaced many times. */
static void start_walkers(struct recorder *rec, int wake_fd)
{
	if (!WITH_WALKERS || rec->opts.no_symbols || rec->opts.event->is_heap)
		return;
	runtimes_start_walkers(rec->runtimes, wake_fd);
	walk_choice_begin(rec->backend);
}

static void drain_for_stacks(struct thread_stacks *stacks)
{
	recorder_drain(container_of(stacks, struct recorder, stacks));
}

void recorder_finish_copies(struct recorder *rec)
{
	uint64_t asked_ns, progress_ns;

	recorder_drain(rec);
	asked_ns = progress_ns = rec->now_ns;
	while (copy_unwinder_oldest_ns(rec->copies) <= asked_ns) {
		if (dso_loader_is_behind(&rec->loader, UINT64_MAX) ||
		    (walkers_of(rec) && walkers_are_busy(walkers_of(rec)))) {
			progress_ns = rec->now_ns;
		} else if (rec->now_ns - progress_ns >=
			   rec->limits.finish_ms * NS_PER_MS) {
			copy_unwinder_retry(rec->copies, true);
			return;
		}
		dso_loader_wait(&rec->loader, RECHECK_NS);
		recorder_drain(rec);
	}
}

void recorder_wait_for_names(struct recorder *rec)
{
	for (uint64_t since_ns = rec->now_ns;
	     dso_loader_is_behind(&rec->loader, since_ns);)
		dso_loader_wait(&rec->loader, RECHECK_NS);
}

/* The horizon is when the oldest stack that is still held could have arrived. */
static void sweep(struct recorder *rec)
{
	uint64_t copies_ns = copy_unwinder_oldest_ns(rec->copies);
	uint64_t horizon_ns = MIN(rec->now_ns, copies_ns);

	horizon_ns = MIN(horizon_ns, crashes_oldest_ns(&rec->crashes));
	vec_for_each(each, &rec->intervals)
		horizon_ns = MIN(horizon_ns, (*each)->holds_from_ns);
	if (horizon_ns != rec->stacks_used_for_ns)
		map_for_each(slot, &rec->stacks.held)
			recorder_meet_held_stack(rec, slot->pointer);
	if (horizon_ns != rec->stacks_used_for_ns && rec->heap)
		heap_blocks_meet_stacks(rec->heap);
	rec->stacks_used_for_ns = horizon_ns;
	if (dso_loader_sweep(&rec->loader, horizon_ns, copies_ns))
		copy_unwinder_forget_rules(rec->copies);
	if (walkers_of(rec))
		walkers_sweep(walkers_of(rec), horizon_ns);
	if (rec->processes.processes.count <= FEW_PROCESSES)
		horizon_ns -= MIN(horizon_ns, PROCESS_GRACE_NS);
	process_table_sweep(&rec->processes, horizon_ns);
	lock_places_sweep(&rec->locks, horizon_ns);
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
		/* A service needs few stack copies, so a board can do without their rules. */
		if (rec->limits.spares_memory)
			copy_unwinder_forget_rules(rec->copies);
		if (rec->now_ns - swept_ns >= SWEEP_NS) {
			swept_ns = rec->now_ns;
			sweep(rec);
		}
		if (rec->sampling || pool->queue.count || pool->running.count ||
		    recorder_has_waiting_copies(rec))
			active_ns = rec->now_ns;
		timeout_ms = rec->now_ns - active_ns > QUIET_NS ?
				     -1 :
				     rec->limits.drain_ms;
		if (walkers_of(rec))
			timeout_ms =
				walkers_drain_ms(walkers_of(rec), timeout_ms);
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
	start_walkers(rec, wake_fd);
	rec->dsos = (struct dso_cache){ &rec->lock, rec->backend, &rec->limits,
					take_fd(&wake_fd) };
	dso_loader_init(&rec->loader, &rec->dsos, &rec->opts, rec->runtimes);
	rec->copies =
		copy_unwinder_new(&rec->loader, recorder_handle_unwound, rec);
	rec->processes = (struct process_table){ &rec->dsos, rec->runtimes,
						 opts->describe_processes };
	rec->stacks = (struct thread_stacks){ &rec->dsos, rec->copies,
					      rec->runtimes, drain_for_stacks };
	if (rec->opts.event->is_heap)
		rec->heap = heap_backend_blocks(rec->backend,
						recorder_meet_sample, rec);
	pthread_mutex_init(&rec->stacks.reading, NULL);
	pthread_mutex_init(&rec->builder.lock, NULL);
	rec->builder.from = (struct name_sources){
		&rec->opts, &rec->dsos, rec->runtimes,
		kernel_mappings_new(&rec->backend->kernel_anchor)
	};
	*out = TAKE(rec);
	return NULL;
}

struct error *recorder_start_draining(struct recorder *rec)
{
	LOCKED(&rec->lock);

	if (!rec->has_drainer)
		TRY(thread_start(&rec->drainer, "ehprof-drain",
				 run_drain_thread, rec));
	rec->has_drainer = true;
	return NULL;
}

struct error *recorder_start(struct recorder *rec)
{
	AUTO_VEC thread_list sleepers = { 0 };

	TRY(recorder_start_draining(rec));
	open_waits_list(rec, &sleepers);
	LOCKED(&rec->lock);

	if (rec->sampling)
		return NULL;
	TRY(rec->backend->ops->start(rec->backend));
	rec->sampling = true;
	rec->started_ns = clock_monotonic_ns();
	open_waits_adopt(rec, &sleepers);
	condition_broadcast(&rec->changed);
	eventfd_write(rec->dsos.wake_fd, 1);
	return NULL;
}

static void stop_sampling(struct recorder *rec)
{
	uint64_t stopped_ns = clock_monotonic_ns();

	rec->backend->ops->stop(rec->backend);
	LOCKED(&rec->lock);

	if (rec->sampling)
		rec->sampled_ns +=
			stopped_ns - MIN(stopped_ns, rec->started_ns);
	rec->sampling = false;
	condition_broadcast(&rec->changed);
}

void recorder_stop(struct recorder *rec)
{
	open_waits_take(rec);
	stop_sampling(rec);
}

void recorder_wait_for_crashes(struct recorder *rec)
{
	LOCKED(&rec->lock);

	recorder_finish_copies(rec);
	crashes_wait(rec);
}

bool recorder_follow_targets(struct recorder *rec)
{
	if (rec->opts.target == EHPROF_TARGET_LIST)
		error_free(targets_apply(rec->opts.targets, rec->backend));
	return !rec->opts.targets || !targets_have_gone(rec->opts.targets);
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
	/* The thread for crashes waits for the loaders. */
	return crashes_close(rec) && dso_loader_close(&rec->loader);
}

void recorder_close(struct recorder *rec)
{
	if (!rec)
		return;
	stop_sampling(rec);
	/* A thread that is stuck may wake at any time, so it keeps all memory. */
	if (!stop_threads(rec)) {
		if (rec->backend->ops->abandon)
			rec->backend->ops->abandon(rec->backend,
						   rec->dsos.wake_fd);
		return;
	}
	rec->backend->ops->close(rec->backend);
	process_table_sweep(&rec->processes, UINT64_MAX);
	open_waits_free(rec);
	lock_places_sweep(&rec->locks, UINT64_MAX);
	thread_stacks_free(&rec->stacks);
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
	if (rec->heap)
		heap_backend_counters(rec->backend, &stats->heap);
	stats->stacks_read = rec->stacks.last_serial;
	stats->dsos = rec->dsos.by_id.count;
	stats->processes = rec->processes.processes.count;
}

uint32_t recorder_features(const struct recorder *rec)
{
	return rec->backend->features;
}

const char *recorder_next_hint(struct recorder *rec)
{
	if (!rec->throttle_hinted && rec->opts.event->polls == POLL_WAITS) {
		rec->throttle_hinted = true;
		return "this kernel reports no waits, so threads were looked at in rounds: totals hold, but waits shorter than 1/HZ are not all counted";
	}
	/* The kernel lowers its limit when it finds its interrupts slow. */
	if (!rec->throttle_hinted &&
	    rec->opts.rate_hz / 2 > event_type_max_rate_hz(rec->opts.event)) {
		rec->throttle_hinted = true;
		return "kernel.perf_event_max_sample_rate fell meanwhile, so totals may be low: start again, and the rate is fitted to it";
	}
	return (rec->backend->ops->next_hint ? rec->backend->ops->next_hint(rec->backend) : NULL) ?:
		       runtimes_next_hint(rec->runtimes);
}
