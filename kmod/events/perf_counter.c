// SPDX-License-Identifier: GPL-2.0-or-later
/* Page faults and the PMU's events, through perf. */
#include "events/event_ops.h"

#include <linux/perf_event.h>

#include "arch/arch.h"

struct counter_event {
	struct ehprof_cpu_state cpu;
	struct perf_event *perf;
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

static int enable_cpu(struct ehprof_cpu_state *cpu,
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
		attr.config = config->event - EHPROF_EVENT_CYCLES;
		attr.freq = 1;
		attr.sample_freq = config->rate_hz;
	}
	perf = perf_event_create_kernel_counter(
		&attr, cpu->number, NULL, faults ? count_fault : overflow, cpu);
	if (IS_ERR(perf))
		return PTR_ERR(perf);
	container_of(cpu, struct counter_event, cpu)->perf = perf;
	return 0;
}

static void disable_cpu(struct ehprof_cpu_state *cpu)
{
	perf_event_release_kernel(
		container_of(cpu, struct counter_event, cpu)->perf);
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
