// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The entry points of a sample. No user stack may be unwound in an NMI or in
 * the scheduler, so a sample that begins there is finished by an irq_work.
 */
#include "sample/sample.h"

#include <asm/irq_regs.h>

#include "arch/arch.h"
#include "sample/sample_record.h"

static void save_kernel_stack(struct ehprof_sample_head *head,
			      struct pt_regs *regs)
{
	head->nr_kernel = 0;
	if (!regs || !user_mode(regs))
		head->nr_kernel = ehprof_arch_kernel_stack(
			regs, head->kernel, ARRAY_SIZE(head->kernel));
}

static bool load_user_regs(struct ehprof_cpu_state *cpu, struct pt_regs *regs)
{
	return ehprof_has_user_stack() &&
	       ehprof_arch_user_regs(regs, &cpu->unwinder.regs);
}

#ifdef CONFIG_IRQ_WORK
/* Runs in hard interrupt, before the task has run any more user code. */
static void finish_deferred(struct irq_work *work)
{
	struct ehprof_cpu_state *cpu =
		container_of(work, struct ehprof_cpu_state, deferred.work);
	struct ehprof_deferred_sample *deferred = &cpu->deferred;
	struct pt_regs *regs = get_irq_regs();
	bool waited = deferred->after_wait;
	u64 start_ns = sched_clock();

	ehprof_assert(irqs_disabled());
	rcu_read_lock();
	if (waited)
		save_kernel_stack(&deferred->head, regs);
	if (cpu->number != smp_processor_id() || deferred->task != current ||
	    deferred->mm != current->mm ||
	    (waited && regs && user_mode(regs)) ||
	    (waited && !ehprof_arch_is_resuming(deferred->head.kernel,
						deferred->head.nr_kernel))) {
		ehprof_count_drop(cpu, EHPROF_DROP_TASK_CHANGED,
				  deferred->head.weight);
	} else if (deferred->has_regs) {
		cpu->unwinder.regs = deferred->regs;
		ehprof_sample_record_write(cpu, &deferred->head, true);
	} else if (!waited && !EHPROF_USER_REGS_KEEP) {
		ehprof_sample_record_write(cpu, &deferred->head, false);
	} else {
		ehprof_sample_record_write(cpu, &deferred->head,
					   load_user_regs(cpu, regs));
	}
	rcu_read_unlock();
	ehprof_throttle_charge(&cpu->throttle, start_ns);
	barrier(); /* an NMI may reuse @deferred from here on */
	WRITE_ONCE(deferred->pending, false);
}

static bool begin_deferred(struct ehprof_cpu_state *cpu,
			   struct task_struct *task, u64 weight, u16 flags,
			   bool after_wait)
{
	struct ehprof_deferred_sample *deferred = &cpu->deferred;

	if (READ_ONCE(deferred->pending)) {
		ehprof_count_drop(cpu, EHPROF_DROP_NESTED, weight);
		return false;
	}
	deferred->pending = true;
	deferred->task = task;
	deferred->mm = task->mm;
	deferred->has_regs = false;
	deferred->after_wait = after_wait;
	deferred->head.weight = weight;
	deferred->head.flags = flags;
	return true;
}

/*
 * An NMI can land in the kernel's entry code, before the user registers are
 * saved. So unless it interrupted user code, they are read later. Where they
 * cannot be, they are read now if a timer could have landed here too.
 */
static bool nmi_reads_regs(struct pt_regs *regs)
{
	return user_mode(regs) ||
	       (!EHPROF_USER_REGS_KEEP && !ehprof_arch_irqs_were_off(regs));
}

static void sample_in_nmi(struct ehprof_cpu_state *cpu, struct pt_regs *regs,
			  u64 weight)
{
	struct ehprof_deferred_sample *deferred = &cpu->deferred;

	if (!begin_deferred(cpu, current, weight, 0, false))
		return;
	save_kernel_stack(&deferred->head, regs);
	deferred->has_regs = nmi_reads_regs(regs) && ehprof_has_user_stack() &&
			     ehprof_arch_user_regs(regs, &deferred->regs);
	irq_work_queue(&deferred->work);
}

void ehprof_sample_after_wait(struct ehprof_cpu_state *cpu,
			      struct task_struct *task, u64 weight, u16 flags)
{
	ehprof_assert(irqs_disabled());
	if (begin_deferred(cpu, task, weight, flags, true))
		irq_work_queue(&cpu->deferred.work);
}

void ehprof_sample_init(struct ehprof_cpu_state *cpu)
{
	ehprof_init_hard_irq_work(&cpu->deferred.work, finish_deferred);
}

void ehprof_sample_sync(struct ehprof_cpu_state *cpu)
{
	irq_work_sync(&cpu->deferred.work);
}
#else
/* Such a kernel has neither perf nor off-CPU events, so nothing is deferred. */
static void sample_in_nmi(struct ehprof_cpu_state *cpu, struct pt_regs *regs,
			  u64 weight)
{
	ehprof_count_drop(cpu, EHPROF_DROP_NESTED, weight);
}

void ehprof_sample_init(struct ehprof_cpu_state *cpu)
{
}

void ehprof_sample_sync(struct ehprof_cpu_state *cpu)
{
}
#endif

static void take_sample(struct ehprof_cpu_state *cpu, struct pt_regs *regs,
			u64 weight)
{
	unsigned long flags;
	u64 start_ns;
	u32 events;

	events = ehprof_throttle_admit(&cpu->throttle);
	if (!events)
		return;
	if (in_nmi()) {
		sample_in_nmi(cpu, regs, weight * events);
		return;
	}

	local_irq_save(flags);
	start_ns = sched_clock();
	cpu->head.weight = weight * events;
	save_kernel_stack(&cpu->head, regs);
	ehprof_sample_record_write(cpu, &cpu->head, load_user_regs(cpu, regs));
	ehprof_throttle_charge(&cpu->throttle, start_ns);
	local_irq_restore(flags);
}

void ehprof_sample(struct ehprof_cpu_state *cpu, struct pt_regs *regs,
		   u64 weight)
{
	/* An idle CPU still does real work in soft interrupts. */
	if (!current->pid && !in_serving_softirq())
		return;
	rcu_read_lock();
	if (ehprof_task_filter_matches(cpu->shared.filter, current))
		take_sample(cpu, regs, weight);
	rcu_read_unlock();
}
