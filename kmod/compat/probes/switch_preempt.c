// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * sched_switch says whether the task was preempted, and no more.
 *
 * Absent: too (many|few) arguments
 */
#include <trace/events/sched.h>

void probe(void);
void probe(void)
{
	trace_sched_switch(0, NULL, NULL);
}
