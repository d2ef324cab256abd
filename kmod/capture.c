// SPDX-License-Identifier: GPL-2.0-or-later
/* Creates, wires and destroys the parts of a capture. */
#include "capture.h"

/* What all captures together have been granted. */
static DEFINE_SPINLOCK(grant_lock);
static int granted_captures, granted_hz;

static int check_config(const struct ehprof_config *config)
{
	if (config->abi_version != EHPROF_ABI_VERSION)
		return -EPROTO;
	if (config->event >= EHPROF_NR_EVENTS ||
	    config->target >= EHPROF_NR_TARGETS ||
	    (config->target == EHPROF_TARGET_MACHINE && config->pid) ||
	    !config->rate_hz || config->rate_hz > EHPROF_MAX_RATE_HZ ||
	    !is_power_of_2(config->ring_bytes) ||
	    config->ring_bytes < EHPROF_MIN_RING_BYTES ||
	    config->ring_bytes > EHPROF_MAX_RING_BYTES ||
	    config->memory_bytes > EHPROF_MAX_MEMORY ||
	    !config->max_overhead_percent ||
	    config->max_overhead_percent > EHPROF_MAX_OVERHEAD_PERCENT ||
	    config->flags &
		    ~(EHPROF_CONFIG_DESCRIBE_TASKS | EHPROF_CONFIG_CRASHES) ||
	    memchr_inv(config->reserved, 0, sizeof(config->reserved)))
		return -EINVAL;
	return ehprof_event_available(config->event) ? 0 : -EOPNOTSUPP;
}

/* A @count of -1 gives a grant back. */
static int grant(int count, int rate_hz)
{
	int err = 0;

	spin_lock(&grant_lock);
	if (granted_captures + count > EHPROF_MAX_CAPTURES) {
		err = -EUSERS;
	} else if (granted_hz + count * rate_hz > EHPROF_MAX_RATE_HZ) {
		err = -EDQUOT;
	} else {
		granted_captures += count;
		granted_hz += count * rate_hz;
	}
	spin_unlock(&grant_lock);
	return err;
}

/*
 * Undoes as much of the configuration as was done. No sample, worker, sweeper
 * or request that needs the configuration can be running.
 */
static void unconfigure(struct ehprof_capture *capture)
{
	ehprof_deferred_maps_destroy(&capture->maps);
	ehprof_dso_release_all(&capture->dsos);
	ehprof_event_control_destroy(&capture->events);
	ehprof_cpu_array_free(&capture->cpus);
	ehprof_task_filter_destroy(&capture->filter);
	grant(-1, capture->config.rate_hz);
}

static int build(struct ehprof_capture *capture)
{
	bool describes = capture->config.flags & EHPROF_CONFIG_DESCRIBE_TASKS;
	struct ehprof_shared_parts *shared = &capture->cpus.shared;
	int err;

	capture->mem =
		(struct ehprof_mem_account){ capture->config.memory_bytes };
	shared->mem = capture->dsos.mem = &capture->mem;
	shared->work = capture->dsos.work = &capture->work;
	shared->filter = capture->dsos.filter = &capture->filter;
	shared->dsos = capture->maps.dsos = &capture->dsos;
	shared->maps = &capture->maps;
	shared->seen_tasks = describes ? &capture->seen_tasks : NULL;
	capture->dsos.reports = &capture->cpus.reports;
	capture->events.config = &capture->config;
	capture->events.cpus = &capture->cpus;

	err = ehprof_task_filter_init(&capture->filter, &capture->config);
	err = err ?: ehprof_cpu_array_alloc(&capture->cpus);
	err = err ?: ehprof_dso_table_alloc(&capture->dsos);
	err = err ?: ehprof_event_control_create(&capture->events);
	if (err || !(capture->config.flags & EHPROF_CONFIG_CRASHES))
		return err;
	/* Last, because a crash can be written before the call returns. */
	return ehprof_crash_watch(&capture->crashes, &capture->cpus);
}

int ehprof_capture_configure(struct ehprof_capture *capture,
			     const struct ehprof_config *config)
{
	int err;

	lockdep_assert_held(&capture->lock);
	if (capture->configured)
		return -EBUSY;
	err = check_config(config) ?: grant(1, config->rate_hz);
	if (err)
		return err;
	capture->config = *config;
	err = build(capture);
	if (err)
		unconfigure(capture);
	else
		/* Pairs with serve() and count_rings(). */
		smp_store_release(&capture->configured, true);
	return err;
}

static void run_jobs(struct work_struct *item)
{
	struct ehprof_capture *capture =
		container_of(item, struct ehprof_capture, work.worker);
	unsigned long *jobs = &capture->work.jobs;

	if (test_and_clear_bit(EHPROF_JOB_MAPS, jobs))
		ehprof_deferred_maps_report(&capture->maps);
	if (test_and_clear_bit(EHPROF_JOB_FILES, jobs))
		ehprof_dso_file_convert_refs(&capture->dsos);
	if (test_and_clear_bit(EHPROF_JOB_WAKE, jobs))
		wake_up_interruptible(&capture->work.readers);
}

static void sweep(struct work_struct *item)
{
	struct ehprof_capture *capture = container_of(
		to_delayed_work(item), struct ehprof_capture, work.sweeper);

	ehprof_dso_release_reap(&capture->dsos);
	if (ehprof_dso_file_expire(&capture->dsos))
		ehprof_deferred_work_sweep(&capture->work, HZ);
}

struct ehprof_capture *ehprof_capture_new(const struct cred *opener_cred)
{
	struct ehprof_capture *capture;

	capture = kzalloc(sizeof(*capture), GFP_KERNEL | __GFP_NOWARN);
	if (!capture)
		return NULL;
	capture->opener_cred = opener_cred;
	mutex_init(&capture->lock);
	INIT_LIST_HEAD(&capture->events.running);
	raw_spin_lock_init(&capture->maps.lock);
	init_waitqueue_head(&capture->work.readers);
	INIT_WORK(&capture->work.worker, run_jobs);
	INIT_DELAYED_WORK(&capture->work.sweeper, sweep);
	return capture;
}

/* The file's last reference is gone, so no request or mapping of it is left. */
void ehprof_capture_free(struct ehprof_capture *capture)
{
	if (capture->configured) {
		/* Samples may be under way, and each can ask for the worker. */
		ehprof_event_control_stop(&capture->events);
		ehprof_crash_unwatch(&capture->crashes);
		/* The worker may be running, and can ask for itself and the sweeper. */
		cancel_work_sync(&capture->work.worker);
		/* The sweeper may be running, and can ask only for itself. */
		cancel_delayed_work_sync(&capture->work.sweeper);
		unconfigure(capture);
	}
	kfree(capture);
}

void ehprof_capture_stats(struct ehprof_capture *capture,
			  struct ehprof_stats *stats)
{
	struct ehprof_cpu_state *cpu;
	unsigned int number, i;

	ehprof_for_each_cpu(cpu, number, &capture->cpus) {
		stats->taken += cpu->throttle.taken;
		stats->backed_off += cpu->throttle.skipped;
		stats->interrupt_ns += cpu->throttle.spent_ns;
		stats->longest_interrupt_ns = max(stats->longest_interrupt_ns,
						  cpu->throttle.longest_ns);
		stats->written += cpu->count.written;
		for (i = 0; i < EHPROF_NR_DROPS; i++) {
			stats->drops[i] += cpu->count.drops[i];
			stats->dropped_weight[i] +=
				atomic64_read(&cpu->count.dropped_weight[i]);
		}
		stats->stack_copies += cpu->count.stack_copies;
		stats->user_frames += cpu->count.user_frames;
		stats->ring_bytes += cpu->count.ring_bytes;
		stats->cache_misses += cpu->unwinder.cache_misses;
	}
	stats->memory_bytes = READ_ONCE(capture->mem.used);
	stats->peak_memory_bytes = READ_ONCE(capture->mem.peak);
	stats->tables_evicted = READ_ONCE(capture->dsos.tables_evicted);
	stats->dsos = READ_ONCE(capture->dsos.count);
	stats->dsos_refused = READ_ONCE(capture->dsos.refused);
	stats->cpus_failed = READ_ONCE(capture->events.cpus_failed);
}
