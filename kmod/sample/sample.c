// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Turns an event into a record. No user stack may be unwound in an NMI or in
 * the scheduler, so a sample that begins there is finished by an irq_work.
 */
#include "sample/sample.h"

#include <asm/irq_regs.h>

#include "arch/arch.h"
#include "sample/record_builder.h"

/*
 * Runs under RCU with interrupts off, outside any NMI and the scheduler. If
 * @has_regs, the CPU's unwinder holds the user registers.
 */
static __always_inline void write_record(struct ehprof_cpu_state *cpu,
					 const struct ehprof_sample_head *head,
					 bool has_regs)
{
	struct ehprof_record_builder builder = { NULL };
	struct ehprof_sample *sample;
	unsigned int i;
	bool urgent;

	ehprof_assert(irqs_disabled());
	ehprof_assert(rcu_read_lock_held());
	ehprof_assert(!in_nmi());
	builder.size = sizeof(*sample) + head->nr_kernel * sizeof(u64);
	builder.sample = ehprof_ring_reserve(&cpu->ring,
					     builder.size + EHPROF_STACK_BYTES);
	if (!builder.sample) {
		ehprof_count_drop(cpu, EHPROF_DROP_RING_FULL, head->weight);
		return;
	}
	builder.nr_kernel = head->nr_kernel;
	builder.flags = head->flags;
	if (current->flags & PF_KTHREAD)
		builder.flags |= EHPROF_SAMPLE_KERNEL_THREAD;
	ehprof_describe_task(cpu->shared.filter, current, builder.sample);

	if (has_regs)
		ehprof_keep_fault_address(ehprof_user_stack_add(cpu, &builder));
	else
		builder.stop_reason = ehprof_has_user_stack(current) ?
					      EHPROF_STOP_NO_REGISTER :
					      EHPROF_STOP_NO_USER_STACK;
	sample = builder.sample;
	urgent = builder.stop_reason == EHPROF_STOP_NOT_LOADED ||
		 builder.flags & EHPROF_SAMPLE_CRASH;
	if (cpu->shared.seen_tasks)
		urgent |= ehprof_task_info_add(cpu->shared.dsos,
					       cpu->shared.seen_tasks, current,
					       sample);

	for (i = 0; i < head->nr_kernel; i++)
		((u64 *)(sample + 1))[i] = head->kernel[i];
	sample->record.size = builder.size;
	sample->record.type = EHPROF_RECORD_SAMPLE;
	sample->record.flags = builder.flags;
	sample->weight = head->weight;
	sample->time_ns = head->time_ns;
	sample->wait_ns = head->wait_ns;
	sample->nr_kernel = head->nr_kernel;
	sample->nr_user = builder.nr_user;
	sample->nr_interp = builder.nr_interp;
	sample->stop_reason = builder.stop_reason;

	cpu->count.written++;
	cpu->count.user_frames += builder.nr_user;
	cpu->count.ring_bytes += builder.size;
	if (ehprof_ring_commit(&cpu->ring, builder.size, urgent))
		ehprof_deferred_work_ask(cpu->shared.work, EHPROF_JOB_WAKE);
}

static void save_kernel_stack(struct ehprof_sample_head *head,
			      struct pt_regs *regs)
{
	head->nr_kernel = 0;
	if (!regs || !user_mode(regs))
		head->nr_kernel = ehprof_arch_kernel_stack(
			current, regs, head->kernel, ARRAY_SIZE(head->kernel));
}

static bool load_user_regs(struct ehprof_cpu_state *cpu, struct pt_regs *regs)
{
	return ehprof_has_user_stack(current) &&
	       ehprof_arch_user_regs(current, regs, &cpu->unwinder.regs);
}

/* Runs in hard interrupt, before the task has run any more user code. */
void ehprof_sample_finish_deferred(struct irq_work *work)
{
	struct ehprof_cpu_state *cpu =
		container_of(work, struct ehprof_cpu_state, deferred.work);
	struct ehprof_deferred_sample *deferred = &cpu->deferred;
	struct pt_regs *regs = get_irq_regs();
	bool waited = deferred->head.wait_ns;

	ehprof_assert(irqs_disabled());
	deferred->head.time_ns = ehprof_now_ns();
	rcu_read_lock();
	if (waited)
		save_kernel_stack(&deferred->head, regs);
	if (cpu->number != smp_processor_id() || deferred->task != current ||
	    deferred->mm != current->mm ||
	    (waited && regs && user_mode(regs)) ||
	    (waited && !deferred->lock &&
	     !ehprof_arch_is_resuming(deferred->head.kernel,
				      deferred->head.nr_kernel))) {
		ehprof_count_drop(cpu, EHPROF_DROP_TASK_CHANGED,
				  deferred->head.weight);
	} else {
		bool has_regs = deferred->has_regs;

		if (has_regs)
			cpu->unwinder.regs = deferred->regs;
		else if (waited || EHPROF_USER_REGS_KEEP)
			has_regs = load_user_regs(cpu, regs);
		if (deferred->lock) {
			deferred->head.flags = EHPROF_SAMPLE_UNLOCK;
			deferred->head.kernel[0] = deferred->lock;
			deferred->head.nr_kernel = 1;
		}
		write_record(cpu, &deferred->head, has_regs);
	}
	rcu_read_unlock();
	ehprof_throttle_charge(&cpu->throttle, deferred->head.time_ns);
	barrier(); /* an NMI may reuse @deferred from here on */
	WRITE_ONCE(deferred->pending, false);
}

static bool begin_deferred(struct ehprof_cpu_state *cpu,
			   struct task_struct *task, u64 weight, u64 wait_ns)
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
	deferred->head.weight = weight;
	deferred->head.wait_ns = wait_ns;
	deferred->head.flags =
		wait_ns && task->in_iowait ? EHPROF_SAMPLE_IO_WAIT : 0;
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

	if (!begin_deferred(cpu, current, weight, 0))
		return;
	save_kernel_stack(&deferred->head, regs);
	deferred->has_regs =
		nmi_reads_regs(regs) && ehprof_has_user_stack(current) &&
		ehprof_arch_user_regs(current, regs, &deferred->regs);
	irq_work_queue(&deferred->work);
}

void ehprof_sample_after_wait(struct ehprof_cpu_state *cpu,
			      struct task_struct *task, u64 weight, u64 wait_ns,
			      unsigned long lock)
{
	ehprof_assert(irqs_disabled());
	if (!IS_ENABLED(CONFIG_IRQ_WORK) ||
	    !begin_deferred(cpu, task, weight, wait_ns))
		return;
	cpu->deferred.lock = lock;
	irq_work_queue(&cpu->deferred.work);
}

static void take_sample(struct ehprof_cpu_state *cpu, struct pt_regs *regs,
			u64 weight, u64 time_ns)
{
	u32 events = ehprof_throttle_admit(&cpu->throttle);
	unsigned long flags;

	if (!events)
		return;
	if (IS_ENABLED(CONFIG_IRQ_WORK) && in_nmi()) {
		sample_in_nmi(cpu, regs, weight * events);
		return;
	}

	local_irq_save(flags);
	cpu->head.weight = weight * events;
	cpu->head.time_ns = time_ns ?: ehprof_now_ns();
	save_kernel_stack(&cpu->head, regs);
	write_record(cpu, &cpu->head, load_user_regs(cpu, regs));
	ehprof_throttle_charge(&cpu->throttle, cpu->head.time_ns);
	local_irq_restore(flags);
}

void ehprof_sample(struct ehprof_cpu_state *cpu, struct pt_regs *regs,
		   u64 weight, u64 time_ns)
{
	/* An idle CPU still does real work in soft interrupts. */
	if (!current->pid && !in_serving_softirq())
		return;
	rcu_read_lock();
	if (ehprof_task_filter_matches(cpu->shared.filter, current))
		take_sample(cpu, regs, weight, time_ns);
	rcu_read_unlock();
}

void ehprof_sample_crash(struct ehprof_cpu_state *cpu, struct pt_regs *regs,
			 struct ehprof_crash *crash)
{
	struct ehprof_sample_head *head = &cpu->head;
	const struct ehprof_regs *user = &cpu->unwinder.regs;
	bool has_regs;

	head->time_ns = ehprof_now_ns();
	/* Some CPUs find the user's registers by unwinding the kernel's stack. */
	save_kernel_stack(head, NULL);
	has_regs = load_user_regs(cpu, regs);
	if (has_regs)
		crash->stack_pointer =
			user->reg[ehprof_isa_info(user->isa)->sp];
	memcpy(head->kernel, crash, sizeof(*crash));
	head->nr_kernel = sizeof(*crash) / sizeof(u64);
	head->weight = 0;
	head->flags = EHPROF_SAMPLE_CRASH;
	cpu->throttle.taken++;
	write_record(cpu, head, has_regs);
	head->flags = 0;
	ehprof_throttle_charge(&cpu->throttle, head->time_ns);
}
