// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The sampling factor doubles as soon as a period's allowance of time or of
 * samples is spent, and halves after a period that used under a third of it.
 */
#include "core/throttle.h"

#include <linux/percpu.h>

#define PERIODS_PER_SECOND 8
#define PERIOD_NS (NSEC_PER_SEC / PERIODS_PER_SECOND)
#define MAX_FACTOR (1U << 20)

/* The time that all captures together have spent on this CPU. */
static DEFINE_PER_CPU(u64, spent_ns);

void ehprof_throttle_init(struct ehprof_throttle *throttle,
			  const struct ehprof_config *config, bool rate_limited,
			  unsigned int seed)
{
	throttle->factor = 1;
	throttle->random = (((u32)ehprof_now_ns() + seed) * 2654435761U) | 1;
	throttle->percent = config->max_overhead_percent;
	throttle->max_samples =
		rate_limited ? config->rate_hz / PERIODS_PER_SECOND + 3 : ~0U;
}

void ehprof_throttle_charge(struct ehprof_throttle *throttle, u64 start_ns)
{
	u64 now = ehprof_now_ns(), cost = now > start_ns ? now - start_ns : 0;
	u64 total = __this_cpu_add_return(spent_ns, cost);
	u64 elapsed = now - throttle->period_start_ns;
	u64 used = (total - throttle->period_base_ns) * 100;
	u64 allowed = max_t(u64, elapsed, PERIOD_NS) * throttle->percent;

	ehprof_assert(irqs_disabled());
	throttle->spent_ns += cost;
	throttle->longest_ns = max(throttle->longest_ns, cost);
	if (used > allowed ||
	    ++throttle->period_samples > throttle->max_samples) {
		if (throttle->factor < MAX_FACTOR)
			WRITE_ONCE(throttle->factor, throttle->factor * 2);
	} else if (likely(elapsed < PERIOD_NS)) {
		return;
	} else if (throttle->factor > 1 && used * 3 < allowed &&
		   throttle->period_samples <= throttle->max_samples / 3) {
		WRITE_ONCE(throttle->factor, throttle->factor / 2);
	}
	throttle->period_start_ns = now;
	throttle->period_base_ns = total;
	throttle->period_samples = 0;
}

void ehprof_throttle_charge_worker(u64 start_ns)
{
	s64 cost = ehprof_now_ns() - start_ns;

	if (cost > 0)
		this_cpu_add(spent_ns, cost);
}
