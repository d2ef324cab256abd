/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Builds one sample's record and commits it. */
#ifndef EHPROF_SAMPLE_SAMPLE_RECORD_H
#define EHPROF_SAMPLE_SAMPLE_RECORD_H

#include "sample/cpu_state.h"

static inline bool ehprof_has_user_stack(void)
{
	return current->mm && !current->in_execve &&
	       !(current->flags & EHPROF_PF_NO_USER_CODE);
}

/*
 * Runs under RCU with interrupts off, outside any NMI and the scheduler. If
 * @has_regs, the CPU's unwinder holds the user registers.
 */
void ehprof_sample_record_write(struct ehprof_cpu_state *cpu,
				const struct ehprof_sample_head *head,
				bool has_regs);

#endif
