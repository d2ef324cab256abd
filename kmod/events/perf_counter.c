// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One CPU's source of events: a timer for the clock, else a perf event. perf has
 * a clock too, but stops it for the rest of a tick whenever it passes
 * kernel.perf_event_max_sample_rate, which kernels lower by themselves.
 */
#include "events/event_control.h"

#include <asm/irq_regs.h>

#ifdef CONFIG_PERF_EVENTS
#include <linux/hardirq.h>
#include <linux/perf_event.h>

#include "arch/arch.h"

static const struct {
	u32 type, config;
} kinds[EHPROF_NR_EVENTS] = {
#define SOFTWARE(name)                                   \
	{                                                \
		PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name \
	}
#define HARDWARE(name)                                   \
	{                                                \
		PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name \
	}
	[EHPROF_EVENT_PAGE_FAULTS] = SOFTWARE(PAGE_FAULTS),
	[EHPROF_EVENT_CYCLES] = HARDWARE(CPU_CYCLES),
	[EHPROF_EVENT_INSTRUCTIONS] = HARDWARE(INSTRUCTIONS),
	[EHPROF_EVENT_CACHE_REFERENCES] = HARDWARE(CACHE_REFERENCES),
	[EHPROF_EVENT_CACHE_MISSES] = HARDWARE(CACHE_MISSES),
	[EHPROF_EVENT_BRANCHES] = HARDWARE(BRANCH_INSTRUCTIONS),
	[EHPROF_EVENT_BRANCH_MISSES] = HARDWARE(BRANCH_MISSES),
};

static void overflow(struct perf_event *event, struct perf_sample_data *data,
		     struct pt_regs *regs)
{
	struct ehprof_cpu *cpu = event->overflow_handler_context;

	if (unlikely(cpu->number != smp_processor_id()))
		return;
	/* Old x86 kernels also report faults in interrupts and the scheduler. */
	if (cpu->capture->config.event == EHPROF_EVENT_PAGE_FAULTS &&
	    (hardirq_count() || in_nmi() || ehprof_arch_irqs_were_off(regs)))
		return;
	ehprof_sample(cpu, regs, data->period);
}

static int arm_counter(struct ehprof_cpu *cpu)
{
	const struct ehprof_config *config = &cpu->capture->config;
	struct perf_event_attr attr;
	struct perf_event *event;

	memset(&attr, 0, sizeof(attr));
	attr.size = sizeof(attr);
	attr.type = kinds[config->event].type;
	attr.config = kinds[config->event].config;
	if (attr.type == PERF_TYPE_HARDWARE) {
		attr.freq = 1;
		attr.sample_freq = config->rate_hz;
	} else {
		/* With the period asked for, perf never throttles the event. */
		attr.sample_period = 1;
		attr.sample_type = PERF_SAMPLE_PERIOD;
	}
	event = perf_event_create_kernel_counter(&attr, cpu->number, NULL,
						 overflow, cpu);
	if (IS_ERR(event))
		return PTR_ERR(event);
	cpu->event = event;
	return 0;
}

static void disarm_counter(struct ehprof_cpu *cpu)
{
	perf_event_release_kernel(cpu->event);
	cpu->event = NULL;
}
#else
static int arm_counter(struct ehprof_cpu *cpu)
{
	return -EOPNOTSUPP;
}

static void disarm_counter(struct ehprof_cpu *cpu)
{
}
#endif

/*
 * A late timer stands for the periods that it missed: interrupts were off, or the
 * kernel has no fine timers and fires once a jiffy. Past 10 ms and a jiffy, it is
 * likelier that a hypervisor took the CPU away, which is no task's time.
 */
static u32 max_periods(const struct ehprof_config *config)
{
	return config->rate_hz / min(HZ, 100) + 1;
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct ehprof_cpu *cpu = container_of(timer, struct ehprof_cpu, timer);
	struct pt_regs *regs = get_irq_regs();
	u64 period_ns = cpu->capture->period_ns, periods;

	/* A CPU that goes offline leaves its timers to another. */
	if (cpu->number != smp_processor_id())
		return HRTIMER_NORESTART;
	periods = hrtimer_forward_now(timer, ns_to_ktime(period_ns));
	if (regs)
		ehprof_sample(
			cpu, regs,
			period_ns *
				clamp_t(u64, periods, 1,
					max_periods(&cpu->capture->config)));
	return HRTIMER_RESTART;
}

static void start_timer(void *context)
{
	struct ehprof_cpu *cpu = context;

	hrtimer_start(&cpu->timer, ns_to_ktime(cpu->capture->period_ns),
		      HRTIMER_MODE_REL_PINNED_HARD);
}

static int arm_timer(struct ehprof_cpu *cpu)
{
	hrtimer_setup(&cpu->timer, tick, CLOCK_MONOTONIC,
		      HRTIMER_MODE_REL_HARD);
	return smp_call_function_single(cpu->number, start_timer, cpu, 1);
}

bool ehprof_source_exists(enum ehprof_event event)
{
	if (event == EHPROF_EVENT_OFF_CPU)
		return ehprof_waits_exist();
	return event == EHPROF_EVENT_CPU_CLOCK ||
	       IS_ENABLED(CONFIG_PERF_EVENTS);
}

/* Waits come from the scheduler, for all CPUs at once. */
int ehprof_source_arm(struct ehprof_cpu *cpu)
{
	if (cpu->capture->config.event == EHPROF_EVENT_CPU_CLOCK)
		return arm_timer(cpu);
	return cpu->capture->waits ? 0 : arm_counter(cpu);
}

void ehprof_source_disarm(struct ehprof_cpu *cpu)
{
	if (cpu->capture->config.event == EHPROF_EVENT_CPU_CLOCK)
		hrtimer_cancel(&cpu->timer);
	else if (!cpu->capture->waits)
		disarm_counter(cpu);
}
