// SPDX-License-Identifier: GPL-2.0-or-later
/* Page faults and the PMU's events, through perf. */
#include "events/event_ops.h"

#ifdef CONFIG_PERF_EVENTS
#include <linux/perf_event.h>

#include "arch/arch.h"

struct counter_event {
	struct ehprof_cpu_event event;
	struct perf_event *perf;
};

static const u8 pmu_events[EHPROF_NR_EVENTS] = {
	[EHPROF_EVENT_CYCLES] = PERF_COUNT_HW_CPU_CYCLES,
	[EHPROF_EVENT_INSTRUCTIONS] = PERF_COUNT_HW_INSTRUCTIONS,
	[EHPROF_EVENT_CACHE_REFERENCES] = PERF_COUNT_HW_CACHE_REFERENCES,
	[EHPROF_EVENT_CACHE_MISSES] = PERF_COUNT_HW_CACHE_MISSES,
	[EHPROF_EVENT_BRANCHES] = PERF_COUNT_HW_BRANCH_INSTRUCTIONS,
	[EHPROF_EVENT_BRANCH_MISSES] = PERF_COUNT_HW_BRANCH_MISSES,
};

static void overflow(struct perf_event *perf, struct perf_sample_data *data,
		     struct pt_regs *regs)
{
	struct ehprof_cpu_state *cpu = perf->overflow_handler_context;

	if (unlikely(cpu->number != smp_processor_id()))
		return;
	ehprof_sample(cpu, regs, data->period, 0);
}

static void count_fault(struct perf_event *perf, struct perf_sample_data *data,
			struct pt_regs *regs)
{
	/* Old x86 kernels also report faults in interrupts and the scheduler. */
	if (!hardirq_count() && !in_nmi() && !ehprof_arch_irqs_were_off(regs))
		overflow(perf, data, regs);
}

static int enable_cpu(struct ehprof_cpu_event *event,
		      const struct ehprof_config *config)
{
	bool faults = config->event == EHPROF_EVENT_PAGE_FAULTS;
	struct perf_event_attr attr;
	struct perf_event *perf;

	memset(&attr, 0, sizeof(attr));
	attr.size = sizeof(attr);
	if (faults) {
		attr.type = PERF_TYPE_SOFTWARE;
		attr.config = PERF_COUNT_SW_PAGE_FAULTS;
		/* With the period asked for, perf never throttles the event. */
		attr.sample_period = 1;
		attr.sample_type = PERF_SAMPLE_PERIOD;
	} else {
		attr.type = PERF_TYPE_HARDWARE;
		attr.config = pmu_events[config->event];
		attr.freq = 1;
		attr.sample_freq = config->rate_hz;
	}
	perf = perf_event_create_kernel_counter(&attr, event->cpu.number, NULL,
						faults ? count_fault : overflow,
						&event->cpu);
	if (IS_ERR(perf))
		return PTR_ERR(perf);
	container_of(event, struct counter_event, event)->perf = perf;
	return 0;
}

static void disable_cpu(struct ehprof_cpu_event *event)
{
	perf_event_release_kernel(
		container_of(event, struct counter_event, event)->perf);
}

const struct ehprof_event_ops ehprof_page_fault_ops = {
	.rate_limited = true,
	.cpu_size = sizeof(struct counter_event),
	.enable_cpu = enable_cpu,
	.disable_cpu = disable_cpu,
};

const struct ehprof_event_ops ehprof_pmu_ops = {
	.cpu_size = sizeof(struct counter_event),
	.enable_cpu = enable_cpu,
	.disable_cpu = disable_cpu,
};
#else
const struct ehprof_event_ops ehprof_page_fault_ops = {}, ehprof_pmu_ops = {};
#endif
