// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * sched_switch gives the state of the task too.
 *
 * Absent: too (many|few) arguments
 */
#include <trace/events/sched.h>

void probe(void);
void probe(void)
{
	trace_sched_switch(0, NULL, NULL, 0);
}
