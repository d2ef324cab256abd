/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps sampling within its share of a CPU, and the weights true meanwhile. */
#ifndef EHPROF_CORE_THROTTLE_H
#define EHPROF_CORE_THROTTLE_H

#include "compat/compat.h"
#include "ehprof/ioctl.h"

struct ehprof_throttle {
	u32 factor; /* how many events a sample stands for; a power of two */
	u32 random;
	u32 percent;
	u32 max_samples; /* in a period */

	u64 period_start_ns;
	u64 period_base_ns; /* what all captures had spent here by then */
	u32 period_samples;

	u64 taken, skipped; /* written only where events arrive */
	u64 spent_ns, longest_ns;
};

/* If @rate_limited, the number of samples is limited as well as their time. */
void ehprof_throttle_init(struct ehprof_throttle *throttle,
			  const struct ehprof_config *config, bool rate_limited,
			  unsigned int seed);

static inline u32 ehprof_throttle_random(struct ehprof_throttle *throttle)
{
	throttle->random ^= throttle->random << 13;
	throttle->random ^= throttle->random >> 17;
	throttle->random ^= throttle->random << 5;
	return throttle->random;
}

/*
 * Returns how many events this one stands for, or 0 to skip it. The choice is
 * random, as every Nth event could fall in step with the program.
 */
static inline u32 ehprof_throttle_admit(struct ehprof_throttle *throttle)
{
	u32 factor = READ_ONCE(throttle->factor);

	if (unlikely(factor > 1) &&
	    ehprof_throttle_random(throttle) & (factor - 1)) {
		throttle->skipped++;
		return 0;
	}
	throttle->taken++;
	return factor;
}

/* Ends a sample that began at @start_ns, by ehprof_now_ns(). Interrupts are off. */
void ehprof_throttle_charge(struct ehprof_throttle *throttle, u64 start_ns);
/* Counts process-context work since @start_ns in this CPU's share. */
void ehprof_throttle_charge_worker(u64 start_ns);

#endif
