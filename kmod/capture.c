// SPDX-License-Identifier: GPL-2.0-or-later
/* A capture's life and its memory. */
#include "capture.h"

#include <linux/pid_namespace.h>

#include "events/event_control.h"

/* What all captures together have been granted. */
static DEFINE_SPINLOCK(grant_lock);
static unsigned int granted_captures, granted_hz;

bool ehprof_charge(struct ehprof_capture *capture, size_t size)
{
	int old, peak;

	do {
		old = atomic_read(&capture->memory);
		if (size > capture->config.memory_bytes - old)
			return false;
	} while (atomic_cmpxchg(&capture->memory, old, old + size) != old);
	do {
		peak = atomic_read(&capture->peak_memory);
	} while (peak < old + size && atomic_cmpxchg(&capture->peak_memory,
						     peak, old + size) != peak);
	return true;
}

void ehprof_uncharge(struct ehprof_capture *capture, size_t size)
{
	atomic_sub(size, &capture->memory);
}

static size_t footprint(size_t size)
{
	return size > PAGE_SIZE ? PAGE_ALIGN(size) : roundup_pow_of_two(size);
}

void *ehprof_alloc(struct ehprof_capture *capture, size_t size)
{
	void *memory;

	if (!ehprof_charge(capture, footprint(size)))
		return ERR_PTR(-ENOSPC);
	memory = size > PAGE_SIZE ? vzalloc(size) :
				    kzalloc(size, GFP_KERNEL | __GFP_NOWARN);
	if (memory)
		return memory;
	ehprof_uncharge(capture, footprint(size));
	return ERR_PTR(-ENOMEM);
}

void ehprof_free(struct ehprof_capture *capture, void *memory, size_t size)
{
	if (IS_ERR_OR_NULL(memory))
		return;
	if (size > PAGE_SIZE)
		vfree(memory);
	else
		kfree(memory);
	ehprof_uncharge(capture, footprint(size));
}

/* One allocation holds the rule cache, the scratch space and then the state. */
static size_t scratch_offset(void)
{
	return ALIGN(ehprof_cache_size(), 64);
}

static size_t state_offset(void)
{
	return scratch_offset() + ALIGN(ehprof_scratch_size(), 64);
}

static size_t cpu_bytes(void)
{
	return state_offset() + sizeof(struct ehprof_cpu);
}

static void publish_ring(struct ehprof_capture *capture,
			 struct ehprof_ring *ring)
{
	capture->rings[capture->nr_rings] = ring;
	/* Pairs with count_rings(). */
	smp_store_release(&capture->nr_rings, capture->nr_rings + 1);
	/* The reader may map the ring once it sees this. */
	smp_store_release(&capture->reports.shared->nr_rings,
			  capture->nr_rings);
}

int ehprof_capture_add_cpu(struct ehprof_capture *capture, unsigned int number)
{
	struct ehprof_cpu *cpu;
	u8 *block;
	int err;

	if (capture->cpus[number])
		return 0;
	ehprof_tables_make_room(capture, cpu_bytes() +
						 capture->config.ring_bytes +
						 2 * PAGE_SIZE);
	block = ehprof_alloc(capture, cpu_bytes());
	if (IS_ERR(block))
		return PTR_ERR(block);
	cpu = (void *)(block + state_offset());
	err = ehprof_ring_init(capture, &cpu->ring, capture->config.ring_bytes,
			       number);
	if (err) {
		ehprof_free(capture, block, cpu_bytes());
		return err;
	}
	cpu->capture = capture;
	cpu->number = number;
	cpu->walk.cache = (void *)block;
	cpu->walk.scratch = (void *)(block + scratch_offset());
	ehprof_pace_init(&cpu->pace, &capture->config, number);
	ehprof_handoff_init(cpu);
	publish_ring(capture, &cpu->ring);
	/* Pairs with ehprof_capture_cpu(). */
	smp_store_release(&capture->cpus[number], cpu);
	return 0;
}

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
	    config->flags & ~EHPROF_CONFIG_DESCRIBE_TASKS ||
	    memchr_inv(config->reserved, 0, sizeof(config->reserved)))
		return -EINVAL;
	return ehprof_source_exists(config->event) ? 0 : -EOPNOTSUPP;
}

static int take_grant(unsigned int rate_hz)
{
	int err = 0;

	spin_lock(&grant_lock);
	if (granted_captures == EHPROF_MAX_CAPTURES) {
		err = -EUSERS;
	} else if (granted_hz + rate_hz > EHPROF_MAX_RATE_HZ) {
		err = -EDQUOT;
	} else {
		granted_captures++;
		granted_hz += rate_hz;
	}
	spin_unlock(&grant_lock);
	return err;
}

static void return_grant(unsigned int rate_hz)
{
	spin_lock(&grant_lock);
	granted_captures--;
	granted_hz -= rate_hz;
	spin_unlock(&grant_lock);
}

static int find_target(struct ehprof_capture *capture)
{
	struct task_struct *task;

	if (capture->config.target == EHPROF_TARGET_MACHINE)
		return 0;
	rcu_read_lock();
	task = pid_task(find_vpid(capture->config.pid), PIDTYPE_PID);
	if (task)
		capture->target = get_pid(task_tgid(task));
	rcu_read_unlock();
	return capture->target ? 0 : -ESRCH;
}

static size_t lists_bytes(void)
{
	return (2 * nr_cpu_ids + 1) * sizeof(void *);
}

static int alloc_lists(struct ehprof_capture *capture)
{
	void **lists = ehprof_alloc(capture, lists_bytes());

	if (IS_ERR(lists))
		return PTR_ERR(lists);
	capture->cpus = (struct ehprof_cpu **)lists;
	capture->rings = (struct ehprof_ring **)(lists + nr_cpu_ids);
	return 0;
}

/* Undoes as much of the configuration as was done. Nothing samples or works. */
static void unconfigure(struct ehprof_capture *capture)
{
	unsigned int number;

	ehprof_late_destroy(&capture->late);
	ehprof_dso_table_destroy(capture);
	for (number = 0; capture->cpus && number < nr_cpu_ids; number++) {
		struct ehprof_cpu *cpu = capture->cpus[number];

		if (!cpu)
			continue;
		ehprof_ring_destroy(capture, &cpu->ring);
		ehprof_free(capture, cpu->walk.cache, cpu_bytes());
	}
	ehprof_waits_free(capture);
	ehprof_ring_destroy(capture, &capture->reports);
	ehprof_free(capture, capture->cpus, lists_bytes());
	capture->cpus = NULL;
	capture->nr_rings = 0;
	put_pid(capture->target);
	put_pid(capture->opener);
	capture->target = capture->opener = NULL;
	return_grant(capture->config.rate_hz);
}

static int build(struct ehprof_capture *capture)
{
	unsigned int number;
	int err;

	capture->period_ns = NSEC_PER_SEC / capture->config.rate_hz;
	capture->opener = get_pid(task_pid(current));
	capture->pid_ns = ns_of_pid(capture->opener);
	err = find_target(capture);
	if (!err)
		err = alloc_lists(capture);
	if (!err)
		err = ehprof_dso_table_alloc(capture);
	if (!err && capture->config.event == EHPROF_EVENT_OFF_CPU)
		err = ehprof_waits_alloc(capture);
	if (!err)
		err = ehprof_ring_init(capture, &capture->reports,
				       EHPROF_REPORT_RING_BYTES, ~0U);
	if (err)
		return err;
	publish_ring(capture, &capture->reports);
	for_each_online_cpu(number) {
		if (ehprof_sampler_wants(capture, number))
			err = ehprof_capture_add_cpu(capture, number);
		if (err)
			return err;
	}
	return 0;
}

int ehprof_capture_configure(struct ehprof_capture *capture,
			     const struct ehprof_config *config)
{
	int err;

	lockdep_assert_held(&capture->lock);
	if (capture->configured)
		return -EBUSY;
	err = check_config(config);
	if (!err)
		err = take_grant(config->rate_hz);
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

struct ehprof_capture *ehprof_capture_new(void)
{
	struct ehprof_capture *capture;

	capture = kzalloc(sizeof(*capture), GFP_KERNEL | __GFP_NOWARN);
	if (!capture)
		return NULL;
	mutex_init(&capture->lock);
	INIT_LIST_HEAD(&capture->running);
	init_waitqueue_head(&capture->readers);
	ehprof_dso_table_init(&capture->objects);
	raw_spin_lock_init(&capture->late.lock);
	ehprof_worker_init(capture);
	return capture;
}

void ehprof_capture_free(struct ehprof_capture *capture)
{
	if (capture->configured) {
		ehprof_sampler_stop(capture);
		ehprof_worker_stop(capture);
		ehprof_spill_unpin(capture);
		unconfigure(capture);
	}
	kfree(capture);
}

static void add_cpu_stats(struct ehprof_cpu *cpu, struct ehprof_stats *stats)
{
	struct ehprof_counters *count = &cpu->count;
	unsigned int i;

	stats->taken += cpu->pace.taken;
	stats->backed_off += cpu->pace.skipped;
	stats->interrupt_ns += cpu->pace.spent_ns;
	stats->longest_interrupt_ns =
		max(stats->longest_interrupt_ns, cpu->pace.longest_ns);
	stats->written += count->written;
	for (i = 0; i < EHPROF_NR_DROPS; i++) {
		stats->drops[i] += count->drops[i];
		stats->dropped_weight[i] +=
			atomic64_read(&count->dropped_weight[i]);
	}
	stats->stack_copies += count->spills;
	stats->user_frames += count->user_frames;
	stats->ring_bytes += count->ring_bytes;
	stats->cache_misses += cpu->walk.cache_misses;
}

void ehprof_capture_stats(struct ehprof_capture *capture,
			  struct ehprof_stats *stats)
{
	unsigned int number;

	memset(stats, 0, sizeof(*stats));
	for (number = 0; number < nr_cpu_ids; number++) {
		struct ehprof_cpu *cpu = ehprof_capture_cpu(capture, number);

		if (cpu)
			add_cpu_stats(cpu, stats);
	}
	stats->memory_bytes = atomic_read(&capture->memory);
	stats->peak_memory_bytes = atomic_read(&capture->peak_memory);
	stats->tables_evicted = READ_ONCE(capture->objects.tables_evicted);
	stats->dsos = READ_ONCE(capture->objects.count);
	stats->dsos_refused = READ_ONCE(capture->objects.refused);
	stats->cpus_failed = READ_ONCE(capture->cpus_failed);
}
