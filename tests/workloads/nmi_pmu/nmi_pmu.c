// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A hardware counter for x86 guests that have none. Each CPU's timer sends the
 * others an NMI, which so lands anywhere, and that reports an overflow.
 */
#include <linux/hrtimer.h>
#include <linux/module.h>
#include <linux/perf_event.h>
#include <asm/apic.h>
#include <asm/nmi.h>

#define PERIOD_NS 5000000

static DEFINE_PER_CPU(struct perf_event *, counting);
static DEFINE_PER_CPU(struct hrtimer, timers);

static int overflow(unsigned int type, struct pt_regs *regs)
{
	struct perf_event *event = this_cpu_read(counting);
	struct perf_sample_data data;

	if (event) {
		perf_sample_data_init(&data, 0, PERIOD_NS);
		event->overflow_handler(event, &data, regs);
	}
	return NMI_HANDLED;
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	apic->send_IPI_mask_allbutself(cpu_online_mask, NMI_VECTOR);
	hrtimer_forward_now(timer, PERIOD_NS);
	return HRTIMER_RESTART;
}

static int event_init(struct perf_event *event)
{
	return event->attr.type == PERF_TYPE_HARDWARE ? 0 : -ENOENT;
}

static int add(struct perf_event *event, int flags)
{
	struct hrtimer *timer = this_cpu_ptr(&timers);

	this_cpu_write(counting, event);
	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	timer->function = tick;
	hrtimer_start(timer, PERIOD_NS, HRTIMER_MODE_REL_PINNED_HARD);
	return 0;
}

static void del(struct perf_event *event, int flags)
{
	hrtimer_cancel(this_cpu_ptr(&timers));
	this_cpu_write(counting, NULL);
}

static void start_or_stop(struct perf_event *event, int flags)
{
}

static void read(struct perf_event *event)
{
}

static struct pmu pmu = {
	.task_ctx_nr = perf_invalid_context,
	.event_init = event_init,
	.add = add,
	.del = del,
	.start = start_or_stop,
	.stop = start_or_stop,
	.read = read,
};

/* It cannot be unloaded, since an NMI may always be on its way. */
static int __init nmi_pmu_init(void)
{
	return register_nmi_handler(NMI_LOCAL, overflow, 0, "nmi_pmu") ?:
		       perf_pmu_register(&pmu, "nmi_pmu", PERF_TYPE_RAW);
}

module_init(nmi_pmu_init);
MODULE_DESCRIPTION("A counter that overflows in NMIs, for tests");
MODULE_LICENSE("GPL");
