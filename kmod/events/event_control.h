/* SPDX-License-Identifier: GPL-2.0-or-later */
/* From an event on some CPU to a record in its ring. */
#ifndef EHPROF_EVENTS_EVENT_CONTROL_H
#define EHPROF_EVENTS_EVENT_CONTROL_H

#include "capture.h"

/* On a real-time kernel, releasing the mmap lock can turn interrupts on. */
#define EHPROF_MAY_LOCK_MAPPINGS (!IS_ENABLED(CONFIG_PREEMPT_RT))

/* event_control.c: keeps a source of events on each wanted CPU. */
int ehprof_sampler_init(void);
void ehprof_sampler_exit(void);
bool ehprof_sampler_wants(const struct ehprof_capture *capture,
			  unsigned int number);
int ehprof_sampler_start(struct ehprof_capture *capture);
/* On return, no sample is under way. */
void ehprof_sampler_stop(struct ehprof_capture *capture);

/* perf_counter.c: perf events and timers. */
bool ehprof_source_exists(enum ehprof_event event);
int ehprof_source_arm(struct ehprof_cpu *cpu);
void ehprof_source_disarm(struct ehprof_cpu *cpu);

/* off_cpu.c: the scheduler as a source. */
bool ehprof_waits_exist(void);
int ehprof_waits_alloc(struct ehprof_capture *capture);
void ehprof_waits_free(struct ehprof_capture *capture);
int ehprof_waits_start(struct ehprof_capture *capture);
void ehprof_waits_stop(struct ehprof_capture *capture);

/* sample.c */
bool ehprof_is_target(const struct ehprof_capture *capture,
		      struct task_struct *task);
/* An event that interrupted @regs. Any context but the scheduler's. */
void ehprof_sample(struct ehprof_cpu *cpu, struct pt_regs *regs, u64 weight);
void ehprof_handoff_init(struct ehprof_cpu *cpu);
void ehprof_handoff_sync(struct ehprof_cpu *cpu);
/* Samples @task as soon as it runs with interrupts on. */
void ehprof_handoff_task(struct ehprof_cpu *cpu, struct task_struct *task,
			 u64 weight, u16 flags);

/* A record under construction in a CPU's ring. */
struct ehprof_draft {
	struct ehprof_sample *sample;
	u32 size;
	u16 flags;
	u16 nr_user, nr_interp;
	enum ehprof_stop_reason end;
};

/*
 * user_stack.c: adds the current task's user stack, from the registers in the CPU's
 * walk. The draft has room for EHPROF_STACK_BYTES more.
 */
#define EHPROF_STACK_BYTES (EHPROF_MAX_USER_FRAMES * sizeof(u64))
void ehprof_stack_add(struct ehprof_cpu *cpu, struct ehprof_draft *draft);

/* interp_stack.c: adds the frames of the CPU's interpreter, straight after a walk. */
void ehprof_interp_add(struct ehprof_cpu *cpu, struct ehprof_draft *draft);

/* stack_copy.c: adds what the reader needs to go on, if there is room. */
void ehprof_spill_add(struct ehprof_cpu *cpu, struct ehprof_draft *draft,
		      bool locked);
/* Lets go of the pages that interrupts could not. Process context. */
void ehprof_spill_unpin(struct ehprof_capture *capture);

#endif
