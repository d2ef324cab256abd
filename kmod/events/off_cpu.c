// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Blocked time. The scheduler's tracepoint, which runs under the runqueue lock,
 * only notes when a task blocks and picks among the waits that end. A chosen
 * task is sampled from an irq_work, with the stacks that it slept with.
 */
#include "events/event_control.h"

#if defined(CONFIG_TRACEPOINTS) && defined(CONFIG_IRQ_WORK)
#include <linux/hash.h>

#include "compat/switch.h"

#define SET_BITS 11
#define WAYS 8
/* A wait of 2^16 ns times the stride is always sampled. */
#define CERTAIN_SHIFT 16

/* A place is claimed by cmpxchg, and then belongs to that task's switches. */
struct ehprof_waits {
	struct {
		u32 tid[WAYS];
		u64 since_ns[WAYS];
	} sets[1 << SET_BITS];
	bool hooked;
};

static void note_block(struct ehprof_capture *capture, struct ehprof_cpu *cpu,
		       u32 tid)
{
	typeof(capture->waits->sets[0]) *set =
		&capture->waits->sets[hash_32(tid, SET_BITS)];
	unsigned int way;

	for (way = 0; way < WAYS; way++) {
		if (!READ_ONCE(set->tid[way]) &&
		    !cmpxchg(&set->tid[way], 0, tid)) {
			set->since_ns[way] = local_clock();
			return;
		}
	}
	cpu->pace.taken++;
	ehprof_count_drop(cpu, EHPROF_DROP_WAIT_TABLE_FULL, 0);
}

/* How long @tid was blocked, or 0 if it was not seen to block. */
static u64 end_wait(struct ehprof_waits *waits, u32 tid)
{
	typeof(waits->sets[0]) *set = &waits->sets[hash_32(tid, SET_BITS)];
	unsigned int way;
	s64 waited_ns;

	for (way = 0; way < WAYS; way++) {
		if (READ_ONCE(set->tid[way]) != tid)
			continue;
		waited_ns = local_clock() - set->since_ns[way];
		/* The time is read before another task can claim the place. */
		smp_store_release(&set->tid[way], 0);
		return max_t(s64, waited_ns, 0);
	}
	return 0;
}

/* A short wait is taken in proportion to its length, so sums are unbiased. */
static void consider(struct ehprof_cpu *cpu, struct task_struct *task,
		     u64 waited_ns)
{
	u64 certain_ns = (u64)cpu->pace.stride << CERTAIN_SHIFT;

	if (waited_ns < certain_ns) {
		u64 draw = (u64)(ehprof_pace_random(&cpu->pace) >> 4) *
			   cpu->pace.stride;

		if (draw >> (28 - CERTAIN_SHIFT) >= waited_ns)
			return;
		waited_ns = certain_ns;
	}
	cpu->pace.taken++;
	ehprof_handoff_task(cpu, task, waited_ns,
			    task->in_iowait ? EHPROF_SAMPLE_IO_WAIT : 0);
}

static void switched(struct ehprof_capture *capture, struct task_struct *prev,
		     bool blocked, struct task_struct *next)
{
	struct ehprof_cpu *cpu =
		ehprof_capture_cpu(capture, smp_processor_id());
	u64 waited_ns;

	/* Kernel threads wait for work all the time, which tells nobody much. */
	if (cpu && blocked && prev->pid &&
	    !(prev->flags & (PF_KTHREAD | PF_EXITING)) &&
	    ehprof_is_target(capture, prev))
		note_block(capture, cpu, prev->pid);
	if (!next->pid)
		return;
	waited_ns = end_wait(capture->waits, next->pid);
	if (cpu && waited_ns)
		consider(cpu, next, waited_ns);
}

EHPROF_DEFINE_SWITCH_PROBE(probe, switched)

/* Old and uniprocessor ARM kernels leave an irq_work for the next tick. */
bool ehprof_waits_exist(void)
{
	if (IS_ENABLED(CONFIG_X86))
		return true;
	return HAVE_IRQ_WORK_INTERRUPT &&
	       (IS_ENABLED(CONFIG_ARM64) || num_possible_cpus() > 1);
}

int ehprof_waits_alloc(struct ehprof_capture *capture)
{
	struct ehprof_waits *waits = ehprof_alloc(capture, sizeof(*waits));

	if (IS_ERR(waits))
		return PTR_ERR(waits);
	capture->waits = waits;
	return 0;
}

void ehprof_waits_free(struct ehprof_capture *capture)
{
	ehprof_free(capture, capture->waits, sizeof(*capture->waits));
	capture->waits = NULL;
}

int ehprof_waits_start(struct ehprof_capture *capture)
{
	int err;

	memset(capture->waits, 0, sizeof(*capture->waits));
	err = ehprof_hook_switch(probe, capture);
	capture->waits->hooked = !err;
	return err;
}

void ehprof_waits_stop(struct ehprof_capture *capture)
{
	if (!capture->waits || !capture->waits->hooked)
		return;
	ehprof_unhook_switch(probe, capture);
	tracepoint_synchronize_unregister();
	capture->waits->hooked = false;
}
#else
bool ehprof_waits_exist(void)
{
	return false;
}

int ehprof_waits_alloc(struct ehprof_capture *capture)
{
	return -EOPNOTSUPP;
}

void ehprof_waits_free(struct ehprof_capture *capture)
{
}

int ehprof_waits_start(struct ehprof_capture *capture)
{
	return -EOPNOTSUPP;
}

void ehprof_waits_stop(struct ehprof_capture *capture)
{
}
#endif
