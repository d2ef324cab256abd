// SPDX-License-Identifier: GPL-2.0-or-later
/* A recorder's life, and the thread that drains its rings. */
#include <fcntl.h>
#include <malloc.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "recorder/recorder_internal.h"
#include "backend/module_backend.h"
#include "recorder/drain_priority.h"
#include "backend/record_check.h"
#include "symbols/kernel_mappings.h"
#include "util/free_memory.h"

#define SWEEP_NS (900 * NS_PER_MS)
/* A process is remembered this long after its last window, to spare /proc. */
#define PROCESS_GRACE_NS (20 * NS_PER_SECOND)
#define SCARCE_MEMORY_BYTES (64u << 20)
#define WANTED_DESCRIPTORS 8192
#define SAMPLES_PER_PRIORITY_CHECK 128

void recorder_deliver(struct recorder *rec, const struct ehprof_sample *sample)
{
	/* Without a description, a stack's own bytes say which process it is of. */
	const struct process *process = rec->opts.describe_processes ?
						processes_get(rec, sample) :
						NULL;

	if (!(++rec->stats.samples % SAMPLES_PER_PRIORITY_CHECK))
		drain_priority_check();
	rec->stats.stops[sample->stop_reason]++;
	vec_for_each(window, &rec->windows)
		interval_count(*window, sample, process);
}

static void handle_sample(struct recorder *rec,
			  const struct ehprof_sample *sample)
{
	bool spilled = sample->record.flags & EHPROF_SAMPLE_STACK_COPY;

	if (!rec->first_sample_ns)
		rec->first_sample_ns = rec->now_ns;
	if (rec->now_ns - rec->first_sample_ns > NS_PER_SECOND) {
		rec->stats.warm_samples++;
		rec->stats.warm_in_kernel += !spilled;
	}
	if (spilled) {
		/* The process may be gone by the time that the spill is finished. */
		if (rec->opts.describe_processes)
			processes_get(rec, sample);
		spills_add(rec, sample);
	} else {
		rec->stats.in_kernel++;
		recorder_deliver(rec, sample);
	}
}

void recorder_handle(void *context, const struct ehprof_record *record)
{
	const struct ehprof_dso_notice *notice = (const void *)record;
	struct recorder *rec = context;

	if (record->type == EHPROF_RECORD_SAMPLE && record_as_sample(record))
		handle_sample(rec, (const void *)record);
	else if (record->type == EHPROF_RECORD_MAPPINGS &&
		 record_as_mappings(record))
		spills_add_mappings(rec, (const void *)record);
	else if (record->type == EHPROF_RECORD_DSO &&
		 record->size >= sizeof(*notice))
		dso_cache_get(rec, notice->id);
}

void recorder_drain(struct recorder *rec)
{
	rec->now_ns = clock_monotonic_ns();
	rings_drain(&rec->rings, recorder_handle, rec);
	spills_retry(rec, false);
}

void recorder_wake(struct recorder *rec)
{
	eventfd_write(rec->wake_fd, 1);
}

static void sweep(struct recorder *rec)
{
	uint64_t horizon_ns =
		MIN(windows_horizon_ns(rec), spills_oldest_ns(rec->spills));

	dso_cache_sweep(rec, horizon_ns);
	/* A busy machine's short processes are not worth remembering. */
	processes_sweep(rec,
			rec->processes.count > 1024 ?
				horizon_ns :
				horizon_ns - MIN(horizon_ns, PROCESS_GRACE_NS));
}

/* Returns how long to sleep, in milliseconds, or -1 for as long as need be. */
static int drain_once(struct recorder *rec, uint64_t *swept_ns,
		      uint64_t *active_ns)
{
	recorder_drain(rec);
	if (rec->now_ns - *swept_ns >= SWEEP_NS) {
		*swept_ns = rec->now_ns;
		sweep(rec);
	}
	if (rec->sampling || rec->queue.count || rec->running.count)
		*active_ns = rec->now_ns;
	/* Long enough after a stop for every idle file to have been closed. */
	return rec->now_ns - *active_ns > 4 * NS_PER_SECOND ?
		       -1 :
		       rec->limits.drain_ms;
}

static void *drain(void *context)
{
	struct recorder *rec = context;
	struct pollfd fds[] = { { .fd = rec->wake_fd, .events = POLLIN },
				{ .fd = rec->device, .events = POLLIN } };
	uint64_t swept_ns = 0, active_ns = 0;

	for (;;) {
		eventfd_t count;
		size_t awaited = 0;
		int timeout_ms;

		{
			LOCKED(&rec->lock);

			if (rec->closing)
				return NULL;
			timeout_ms = drain_once(rec, &swept_ns, &active_ns);
			if (spills_oldest_ns(rec->spills) != UINT64_MAX &&
			    loaders_are_behind(rec, UINT64_MAX))
				awaited = rec->nr_loaders;
		}
		drain_priority_check();
		drain_priority_raise();
		/* Until the loaders have run, every sample spills. */
		if (awaited) {
			drain_priority_lend(rec->loaders, awaited);
			timeout_ms = DRAIN_PRIORITY_LOAN_GAP_MS;
		}
		if (poll(fds, ARRAY_SIZE(fds), timeout_ms) > 0 &&
		    fds[0].revents)
			eventfd_read(rec->wake_fd, &count);
	}
}

static uint64_t count_cpus(const struct recorder_options *opts)
{
	long online = MAX(sysconf(_SC_NPROCESSORS_ONLN), 1);

	return (uint64_t)(opts->cpus ? MIN(CPU_COUNT(opts->cpus), online) :
				       online);
}

/* A thread that holds it runs with the drain thread's priority while that waits. */
static void init_lock(pthread_mutex_t *lock)
{
	pthread_mutexattr_t attributes;

	pthread_mutexattr_init(&attributes);
	pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT);
	if (pthread_mutex_init(lock, &attributes))
		pthread_mutex_init(lock, NULL);
	pthread_mutexattr_destroy(&attributes);
}

struct recorder *recorder_new(const struct recorder_options *opts)
{
	struct recorder *rec = xcalloc(1, sizeof(*rec));

	rec->opts = *opts;
	if (!opts->event)
		rec->opts.event = event_type_default();
	if (!opts->rate_hz)
		rec->opts.rate_hz = RECORDER_DEFAULT_RATE_HZ;
	if (!opts->max_overhead_percent)
		rec->opts.max_overhead_percent =
			RECORDER_DEFAULT_OVERHEAD_PERCENT;
	rec->opts.rate_hz =
		MIN(rec->opts.rate_hz, event_type_max_rate_hz(rec->opts.event));
	rec->limits = recorder_limits_fit(
		opts->limits ?: &recorder_default_limits, rec->opts.rate_hz,
		opts->kernel_memory, count_cpus(opts), free_memory_bytes());
	rec->device = rec->wake_fd = -1;
	init_lock(&rec->lock);
	pthread_mutex_init(&rec->naming_lock, NULL);
	condition_init(&rec->has_work);
	condition_init(&rec->has_progress);
	rec->spills = spills_new();
	rec->runtimes = runtimes_new();
	return rec;
}

DEFINE_CLEANUP(struct recorder *, recorder_close)

struct error *recorder_open(const struct recorder_options *opts,
			    struct recorder **out)
{
	CLEANUP(recorder_close_at) struct recorder *rec = recorder_new(opts);
	struct ehprof_info info;
	struct ehprof_kernel_anchor anchor = { 0 };

	recorder_limits_apply(&rec->limits);
	drain_priority_allow();
	TRY(device_open(&rec->device, &info));
	rec->features = info.features;
	ioctl(rec->device, EHPROF_IOC_KERNEL_ANCHOR, &anchor);
	rec->kernel_mappings = kernel_mappings_new(anchor.address);
	TRY(device_configure(rec->device, &rec->opts, &rec->limits));
	TRY(rings_map(&rec->rings, rec->device, rec->limits.ring_bytes));
	rec->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	if (rec->wake_fd < 0)
		return error_from_errno("cannot make an event descriptor");
	*out = TAKE(rec);
	return NULL;
}

struct error *recorder_start(struct recorder *rec)
{
	LOCKED(&rec->lock);

	if (rec->sampling)
		return NULL;
	if (!rec->has_drainer)
		TRY(thread_start(&rec->drainer, "ehprof-drain", drain, rec));
	rec->has_drainer = true;
	TRY(device_start(rec->device, rec->opts.event));
	rec->sampling = true;
	recorder_wake(rec);
	return NULL;
}

void recorder_stop(struct recorder *rec)
{
	ioctl(rec->device, EHPROF_IOC_STOP, 0);
	LOCKED(&rec->lock);

	rec->sampling = false;
}

static bool stop_threads(struct recorder *rec)
{
	{
		LOCKED(&rec->lock);

		rec->closing = true;
		recorder_wake(rec);
	}
	if (rec->has_drainer)
		pthread_join(rec->drainer, NULL);
	LOCKED(&rec->lock);

	return loaders_stop(rec);
}

void recorder_close(struct recorder *rec)
{
	bool stopped;

	if (!rec)
		return;
	recorder_stop(rec);
	stopped = stop_threads(rec);
	rings_unmap(&rec->rings);
	/* A stuck thread keeps the memory, and finds no device if it wakes. */
	if (!stopped) {
		dup3(rec->wake_fd, rec->device, O_CLOEXEC);
		return;
	}
	processes_sweep(rec, UINT64_MAX);
	dso_cache_free_all(rec);
	spills_free(rec->spills);
	runtimes_free(rec->runtimes);
	kernel_mappings_free(rec->kernel_mappings);
	vec_free(&rec->windows);
	vec_free(&rec->queue);
	vec_free(&rec->running);
	close_at(&rec->device);
	close_at(&rec->wake_fd);
	free(rec);
}

void recorder_stats(struct recorder *rec, struct recorder_counters *stats)
{
	LOCKED(&rec->lock);

	*stats = rec->stats;
	ioctl(rec->device, EHPROF_IOC_STATS, &stats->kernel);
	/* Naming can move a stack to another end, but a metric must not fall. */
	for (int end = 0; end < EHPROF_NR_STOP_REASONS; end++) {
		if (rec->limits.counters_never_fall)
			stats->stops[end] = rec->reported_ends[end] =
				MAX(stats->stops[end], rec->reported_ends[end]);
		if (stop_reason_is_complete(end))
			stats->complete += stats->stops[end];
	}
	stats->dsos = rec->objects.count;
	stats->processes = rec->processes.count;
}

uint32_t recorder_features(const struct recorder *rec)
{
	return rec->features;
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
