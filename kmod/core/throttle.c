// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Back-off. The stride doubles as soon as a window's allowance of time or of
 * samples is spent, and halves after a window that used under a third of it.
 */
#include "core/throttle.h"

#include <linux/percpu.h>

#define WINDOWS_PER_SECOND 8
#define WINDOW_NS (NSEC_PER_SEC / WINDOWS_PER_SECOND)
#define MAX_STRIDE (1U << 20)

/* By all captures together. */
static DEFINE_PER_CPU(u64, spent_ns);

void ehprof_pace_init(struct ehprof_pace *pace,
		      const struct ehprof_config *config, unsigned int seed)
{
	/* The other events arrive at the rate that was asked for. */
	bool unruly = config->event == EHPROF_EVENT_OFF_CPU ||
		      config->event == EHPROF_EVENT_PAGE_FAULTS;

	pace->stride = 1;
	pace->random = (((u32)sched_clock() + seed) * 2654435761U) | 1;
	pace->percent = config->max_overhead_percent;
	pace->max_samples = unruly ? config->rate_hz / WINDOWS_PER_SECOND + 3 :
				     ~0U;
}

void ehprof_pace_charge(struct ehprof_pace *pace, u64 start_ns)
{
	u64 now = sched_clock(), cost = now > start_ns ? now - start_ns : 0;
	u64 total = __this_cpu_add_return(spent_ns, cost);
	u64 elapsed = now - pace->window_start_ns;
	u64 used = (total - pace->window_base_ns) * 100;
	u64 allowed = max_t(u64, elapsed, WINDOW_NS) * pace->percent;

	pace->spent_ns += cost;
	pace->longest_ns = max(pace->longest_ns, cost);
	if (used > allowed || ++pace->window_samples > pace->max_samples) {
		if (pace->stride < MAX_STRIDE)
			WRITE_ONCE(pace->stride, pace->stride * 2);
	} else if (likely(elapsed < WINDOW_NS)) {
		return;
	} else if (pace->stride > 1 && used * 3 < allowed &&
		   pace->window_samples <= pace->max_samples / 3) {
		WRITE_ONCE(pace->stride, pace->stride / 2);
	}
	pace->window_start_ns = now;
	pace->window_base_ns = total;
	pace->window_samples = 0;
}

void ehprof_pace_charge_worker(u64 start_ns)
{
	s64 cost = local_clock() - start_ns;

	if (cost > 0)
		this_cpu_add(spent_ns, cost);
}
