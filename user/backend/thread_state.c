// SPDX-License-Identifier: GPL-2.0-or-later
/* Names the kernel's states of a task. */
#include "backend/thread_state.h"

/* These have had the same values in every kernel that has them. */
#define TASK_INTERRUPTIBLE 0x1
#define TASK_UNINTERRUPTIBLE 0x2
#define TASK_STOPPED_OR_TRACED 0xc
#define EXIT_DEAD_OR_ZOMBIE 0x30
#define TASK_NOLOAD 0x400
#define TASK_RTLOCK_WAIT 0x1000
#define TASK_FROZEN 0x8000

enum thread_state thread_state_of(const struct ehprof_thread *thread)
{
	__u32 bits = thread->state;

	if (bits & EXIT_DEAD_OR_ZOMBIE)
		return THREAD_ZOMBIE;
	if (thread->on_cpu)
		return THREAD_RUNNING;
	if (bits & TASK_FROZEN)
		return THREAD_FROZEN;
	if (bits & TASK_STOPPED_OR_TRACED)
		return THREAD_STOPPED;
	if (bits & (TASK_UNINTERRUPTIBLE | TASK_RTLOCK_WAIT))
		return bits & TASK_NOLOAD ? THREAD_IDLE :
					    THREAD_UNINTERRUPTIBLE;
	if (bits & TASK_INTERRUPTIBLE)
		return THREAD_SLEEPING;
	/* What is left is a kernel thread that is parked, or a task being woken. */
	return bits && thread->sample.record.flags &
				       EHPROF_SAMPLE_KERNEL_THREAD ?
		       THREAD_IDLE :
		       THREAD_RUNNABLE;
}

const char *thread_state_name(enum thread_state state)
{
	static const char *const names[] = {
		[THREAD_RUNNING] = "running",
		[THREAD_RUNNABLE] = "runnable",
		[THREAD_SLEEPING] = "sleeping",
		[THREAD_UNINTERRUPTIBLE] = "uninterruptible",
		[THREAD_IDLE] = "idle",
		[THREAD_STOPPED] = "stopped",
		[THREAD_FROZEN] = "frozen",
		[THREAD_ZOMBIE] = "zombie",
	};

	return state <= THREAD_ZOMBIE ? names[state] : "unknown";
}
