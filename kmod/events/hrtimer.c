// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The CPU clock. perf has a clock too, but stops it for the rest of a tick
 * whenever it passes kernel.perf_event_max_sample_rate, which kernels lower by
 * themselves.
 */
#include "events/event_ops.h"

#include <asm/irq_regs.h>

struct timer_event {
	struct ehprof_cpu_state cpu;
	struct hrtimer timer;
	u64 period_ns, max_periods;
};

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct timer_event *own =
		container_of(timer, struct timer_event, timer);
	struct pt_regs *regs = get_irq_regs();
	u64 period_ns = own->period_ns, periods;
	ktime_t now = ktime_get();

	/* A CPU that goes offline leaves its timers to another. */
	if (own->cpu.number != smp_processor_id())
		return HRTIMER_NORESTART;
	periods = hrtimer_forward(timer, now, ns_to_ktime(period_ns));
	periods = clamp_t(u64, periods, 1, own->max_periods);
	if (regs)
		ehprof_sample(&own->cpu, regs, period_ns * periods,
			      ktime_to_ns(now));
	return HRTIMER_RESTART;
}

static void start_timer(void *context)
{
	struct timer_event *own = context;

	hrtimer_start(&own->timer, ns_to_ktime(own->period_ns),
		      HRTIMER_MODE_REL_PINNED_HARD);
}

static int enable_cpu(struct ehprof_cpu_state *cpu,
		      const struct ehprof_config *config)
{
	struct timer_event *own = container_of(cpu, struct timer_event, cpu);

	own->period_ns = NSEC_PER_SEC / config->rate_hz;
	/*
	 * A late timer stands for the periods that it missed: interrupts were
	 * off, or the kernel has no fine timers and fires once a jiffy. Past
	 * 10 ms and a jiffy, it is likelier that a hypervisor took the CPU away,
	 * which is no task's time.
	 */
	own->max_periods = config->rate_hz / min(HZ, 100) + 1;
	hrtimer_setup(&own->timer, tick, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_HARD);
	return smp_call_function_single(cpu->number, start_timer, own, 1);
}

static void disable_cpu(struct ehprof_cpu_state *cpu)
{
	hrtimer_cancel(&container_of(cpu, struct timer_event, cpu)->timer);
}

const struct ehprof_event_ops ehprof_hrtimer_ops = {
	.cpu_size = sizeof(struct timer_event),
	.enable_cpu = enable_cpu,
	.disable_cpu = disable_cpu,
};
