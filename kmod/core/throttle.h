/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps sampling within its share of a CPU, and the weights true meanwhile. */
#ifndef EHPROF_CORE_THROTTLE_H
#define EHPROF_CORE_THROTTLE_H

#include "compat/compat.h"
#include "ehprof/ioctl.h"

struct ehprof_pace {
	u32 stride; /* how many events a sample stands for; a power of two */
	u32 random;
	u32 percent;
	u32 max_samples; /* in a window */

	u64 window_start_ns;
	u64 window_base_ns; /* what all captures had spent here by then */
	u32 window_samples;

	u64 taken, skipped; /* written only where events arrive */
	u64 spent_ns, longest_ns;
};

void ehprof_pace_init(struct ehprof_pace *pace,
		      const struct ehprof_config *config, unsigned int seed);

static inline u32 ehprof_pace_random(struct ehprof_pace *pace)
{
	pace->random ^= pace->random << 13;
	pace->random ^= pace->random >> 17;
	pace->random ^= pace->random << 5;
	return pace->random;
}

/*
 * Returns how many events this one stands for, or 0 to skip it. The choice is
 * random, as every Nth event could fall in step with the program.
 */
static inline u32 ehprof_pace_admit(struct ehprof_pace *pace)
{
	u32 stride = READ_ONCE(pace->stride);

	if (unlikely(stride > 1) && ehprof_pace_random(pace) & (stride - 1)) {
		pace->skipped++;
		return 0;
	}
	pace->taken++;
	return stride;
}

/* Ends a sample that began at @start_ns on sched_clock(). Interrupts are off. */
void ehprof_pace_charge(struct ehprof_pace *pace, u64 start_ns);
/* Counts process-context work since @start_ns in this CPU's share. */
void ehprof_pace_charge_worker(u64 start_ns);

#endif
