// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Blocked time. The scheduler's tracepoint, which runs under the runqueue lock,
 * only notes when a task blocks and picks among the waits that end. A chosen
 * task is sampled from an irq_work, with the stacks that it slept with.
 *
 * Where an irq_work waits for the tick, a timer runs it. No timer is due at once,
 * so the tracepoint waits for it, and it fires as the scheduler enables interrupts.
 */
#include "events/event_ops.h"

#if defined(CONFIG_TRACEPOINTS) && defined(CONFIG_IRQ_WORK)
#include <linux/delay.h>
#include <linux/hash.h>

#include "arch/arch.h"
#include "compat/tracepoints.h"

#define SET_BITS 11
#define WAYS 8
/* A wait of 2^16 ns times the sampling factor is always sampled. */
#define CERTAIN_SHIFT 16
#define MAX_TIMER_US 200
/* Old kernels leave a timer that is already due for a soft interrupt. */
#define TIMER_NS (HAVE_HRTIMER_HARD ? 0 : 10000)

struct wait_event {
	struct ehprof_cpu_event event;
	struct hrtimer timer;
	unsigned int timer_us; /* until it fires; 0 if it is not needed */
};

/* A place is claimed by cmpxchg, and then belongs to that task's switches. */
struct waits {
	struct {
		u32 tid[WAYS];
		u64 since_ns[WAYS];
	} sets[1 << SET_BITS];
	struct ehprof_cpu_array *cpus;
	struct ehprof_hook hook;
};

static void note_block(struct waits *waits, struct ehprof_cpu_state *cpu,
		       u32 tid)
{
	typeof(waits->sets[0]) *set = &waits->sets[hash_32(tid, SET_BITS)];
	unsigned int way;

	for (way = 0; way < WAYS; way++) {
		if (!READ_ONCE(set->tid[way]) &&
		    !cmpxchg(&set->tid[way], 0, tid)) {
			set->since_ns[way] = local_clock();
			return;
		}
	}
	cpu->throttle.taken++;
	ehprof_count_drop(cpu, EHPROF_DROP_WAIT_TABLE_FULL, 0);
}

/* How long @tid was blocked, or 0 if it was not seen to block. */
static u64 end_wait(struct waits *waits, u32 tid)
{
	typeof(waits->sets[0]) *set = &waits->sets[hash_32(tid, SET_BITS)];
	unsigned int way;
	s64 waited_ns;

	for (way = 0; way < WAYS; way++) {
		if (READ_ONCE(set->tid[way]) != tid)
			continue;
		waited_ns = local_clock() - set->since_ns[way];
		/* The time is read before another task can claim the place. */
		smp_store_release(&set->tid[way], 0);
		return max_t(s64, waited_ns, 0);
	}
	return 0;
}

static enum hrtimer_restart run_irq_work(struct hrtimer *timer)
{
	if (hardirq_count())
		irq_work_run();
	return HRTIMER_NORESTART;
}

/*
 * Interrupts are off. The scheduler starts its own timers under the runqueue lock,
 * but on old kernels that can wake ksoftirqd, unless soft interrupts are off too.
 */
static void start_timer(struct wait_event *own)
{
	if (!HAVE_HRTIMER_HARD)
		local_bh_disable();
	hrtimer_start(&own->timer, ns_to_ktime(TIMER_NS),
		      HRTIMER_MODE_REL_PINNED_HARD);
	if (!HAVE_HRTIMER_HARD)
		_local_bh_enable();
}

/* One in N short waits is taken and stands for N, so counts and sums are unbiased. */
static void consider(struct ehprof_cpu_state *cpu, struct task_struct *task,
		     u64 waited_ns)
{
	struct wait_event *own =
		container_of(cpu, struct wait_event, event.cpu);
	u64 certain_ns = (u64)cpu->throttle.factor << CERTAIN_SHIFT;
	unsigned int shift = 0;

	while (waited_ns << shift < certain_ns && shift < 31)
		shift++;
	if (ehprof_throttle_random(&cpu->throttle) & ((1U << shift) - 1))
		return;
	cpu->throttle.taken++;
	ehprof_sample_after_wait(cpu, task, waited_ns << shift, waited_ns);
	if (own->timer_us) {
		u64 start_ns = local_clock();

		start_timer(own);
		udelay(own->timer_us);
		ehprof_throttle_charge_worker(start_ns);
	}
}

static bool is_target(struct ehprof_cpu_state *cpu, struct task_struct *task)
{
	bool found;

	rcu_read_lock();
	found = ehprof_task_filter_matches(cpu->shared.filter, task);
	rcu_read_unlock();
	return found;
}

static void switched(void *data, EHPROF_SWITCH_ARGS)
{
	struct waits *waits = data;
	struct ehprof_cpu_state *cpu =
		ehprof_cpu_array_get(waits->cpus, smp_processor_id());
	u64 waited_ns;

	ehprof_assert(irqs_disabled());
	/* Kernel threads wait for work all the time, which tells nobody much. */
	if (cpu && EHPROF_SWITCH_BLOCKED && prev->pid &&
	    !(prev->flags & (PF_KTHREAD | PF_EXITING)) && is_target(cpu, prev))
		note_block(waits, cpu, prev->pid);
	if (!next->pid)
		return;
	waited_ns = end_wait(waits, next->pid);
	if (cpu && waited_ns)
		consider(cpu, next, waited_ns);
}

/* The time measured includes the interrupt's own, which gives it a margin. */
static int enable_cpu(struct ehprof_cpu_event *event,
		      const struct ehprof_config *config)
{
	struct wait_event *own = container_of(event, struct wait_event, event);
	unsigned int tries, in_time = 0;
	ktime_t started;

	if (ehprof_arch_irq_work_is_prompt() || own->timer_us)
		return 0;
	hrtimer_setup(&own->timer, run_irq_work, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_HARD);
	/* A timer that waits for the tick cannot be in time twice in a row. */
	for (tries = 0; tries < 16 && in_time < 2; tries++) {
		local_irq_disable();
		start_timer(own);
		started = ktime_get();
		local_irq_enable();
		while (hrtimer_active(&own->timer) &&
		       ktime_us_delta(ktime_get(), started) < MAX_TIMER_US)
			cpu_relax();
		in_time = hrtimer_cancel(&own->timer) ? 0 : in_time + 1;
	}
	if (in_time < 2)
		return -EOPNOTSUPP;
	own->timer_us = min_t(s64, ktime_us_delta(ktime_get(), started) + 1,
			      MAX_TIMER_US);
	return 0;
}

static int start(void *data, struct ehprof_cpu_array *cpus)
{
	struct waits *waits = data;

	memset(waits->sets, 0, sizeof(waits->sets));
	waits->cpus = cpus;
	waits->hook = (struct ehprof_hook){ "sched_switch", switched, waits };
	return ehprof_hook(&waits->hook);
}

static void stop(void *data, struct ehprof_cpu_array *cpus)
{
	struct ehprof_cpu_state *cpu;
	unsigned int number;

	ehprof_unhook(&((struct waits *)data)->hook);
	ehprof_for_each_cpu(cpu, number, cpus)
		if (((struct wait_event *)cpu)->timer_us)
			hrtimer_cancel(&((struct wait_event *)cpu)->timer);
}

static bool available(void)
{
	return ehprof_arch_irq_work_is_prompt() ||
	       (IS_ENABLED(CONFIG_HIGH_RES_TIMERS) && EHPROF_HAS_KERNEL_STACKS);
}

const struct ehprof_event_ops ehprof_off_cpu_ops = {
	.available = available,
	.rate_limited = true,
	.cpu_size = sizeof(struct wait_event),
	.data_size = sizeof(struct waits),
	.enable_cpu = enable_cpu,
	.start = start,
	.stop = stop,
};
#else
const struct ehprof_event_ops ehprof_off_cpu_ops = {};
#endif
