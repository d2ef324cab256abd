// SPDX-License-Identifier: GPL-2.0-or-later
/* sched_switch gives the state of the task too. */
#include <trace/events/sched.h>

void probe(void)
{
	trace_sched_switch(false, NULL, NULL, 0);
}
