/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How an event takes a sample: at once, or from an irq_work. */
#ifndef EHPROF_SAMPLE_SAMPLE_H
#define EHPROF_SAMPLE_SAMPLE_H

#include "sample/cpu_state.h"

/* Samples an event that interrupted @regs, outside the scheduler. @time_ns may be 0. */
void ehprof_sample(struct ehprof_cpu_state *cpu, struct pt_regs *regs,
		   u64 weight, u64 time_ns);
/* For the scheduler: samples @task as soon as it runs with interrupts on. */
void ehprof_sample_after_wait(struct ehprof_cpu_state *cpu,
			      struct task_struct *task, u64 weight, u64 wait_ns,
			      unsigned long lock);
/* Samples the current task, under RCU and with interrupts off. @regs may be NULL. */
void ehprof_sample_crash(struct ehprof_cpu_state *cpu, struct pt_regs *regs,
			 struct ehprof_crash *crash);
/* Serves ehprof/threads.h. Unless @with_stack, it fills in only the first member. */
int ehprof_thread_look(const struct ehprof_shared_parts *shared,
		       struct ehprof_thread_stack *out, bool with_stack);

#endif
