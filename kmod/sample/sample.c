// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One sample, from its event to its record. The record is always written with
 * interrupts off, outside any NMI and outside the scheduler.
 */
#include "events/event_control.h"

#include <linux/hardirq.h>
#include <linux/pid_namespace.h>
#include <asm/irq_regs.h>

#include "arch/arch.h"
#include "sample/task_info.h"

#define MAX_GENERATIONS 128

/* Under RCU. */
static __always_inline bool is_target(const struct ehprof_capture *capture,
				      struct task_struct *task)
{
	unsigned int i;

	if (capture->config.target == EHPROF_TARGET_MACHINE)
		return true;
	/* Once a task has been reaped, its links to others may dangle. */
	if (!pid_alive(task))
		return false;
	if (capture->config.target == EHPROF_TARGET_PROCESS)
		return task_tgid(task) == capture->target;
	for (i = 0; i < MAX_GENERATIONS && task->pid; i++) {
		task = rcu_dereference(task->real_parent);
		if (task_tgid(task) == capture->target)
			return true;
	}
	return false;
}

bool ehprof_is_target(const struct ehprof_capture *capture,
		      struct task_struct *task)
{
	bool found;

	rcu_read_lock();
	found = is_target(capture, task);
	rcu_read_unlock();
	return found;
}

static bool has_user_stack(void)
{
	return current->mm && !current->in_execve &&
	       !(current->flags & EHPROF_PF_NO_USER_CODE);
}

static void describe_task(const struct ehprof_capture *capture,
			  struct ehprof_sample *sample)
{
	struct task_struct *task = current, *parent;
	bool outermost = !capture->pid_ns->level;
	u64 born;

	memcpy(sample->comm, task->comm, sizeof(sample->comm));
	memcpy(sample->process_comm, task->comm, sizeof(sample->comm));
	ehprof_current_user(&sample->uid, &sample->gid);
	sample->cgroup_id = sample->cgroup_set = sample->executable = 0;
	sample->pid = outermost ? task->tgid : 0;
	sample->tid = outermost ? task->pid : 0;
	sample->parent_pid = sample->exec_id = 0;
	if (!pid_alive(task))
		return;

	parent = rcu_dereference(task->real_parent);
	if (outermost) {
		sample->parent_pid = parent->tgid;
	} else {
		sample->pid = task_tgid_nr_ns(task, capture->pid_ns);
		sample->tid = task_pid_nr_ns(task, capture->pid_ns);
		sample->parent_pid = task_tgid_nr_ns(parent, capture->pid_ns);
	}
	memcpy(sample->process_comm, task->group_leader->comm,
	       sizeof(sample->comm));
	/* Only its bits matter, and its type has varied. */
	memcpy(&born, &task->group_leader->start_time, sizeof(born));
	sample->exec_id = (u32)(born ^ born >> 32) + (u32)task->self_exec_id;
}

/* Under RCU. If @has_regs, the CPU's walk holds the user registers. */
static void write_sample(struct ehprof_cpu *cpu,
			 const struct ehprof_moment *moment, bool has_regs)
{
	struct ehprof_draft draft = { NULL };
	struct ehprof_sample *sample;
	unsigned int i;
	bool urgent;

	draft.size = sizeof(*sample) + moment->nr_kernel * sizeof(u64);
	draft.sample = ehprof_ring_reserve(&cpu->ring,
					   draft.size + EHPROF_STACK_BYTES);
	if (!draft.sample) {
		ehprof_count_drop(cpu, EHPROF_DROP_RING_FULL, moment->weight);
		return;
	}
	draft.flags = moment->flags;
	if (current->flags & PF_KTHREAD)
		draft.flags |= EHPROF_SAMPLE_KERNEL_THREAD;

	if (has_regs)
		ehprof_stack_add(cpu, &draft);
	else
		draft.end = has_user_stack() ? EHPROF_STOP_NO_REGISTER :
					       EHPROF_STOP_NO_USER_STACK;
	sample = draft.sample;
	describe_task(cpu->capture, sample);
	urgent = draft.end == EHPROF_STOP_NOT_LOADED;
	if (cpu->capture->config.flags & EHPROF_CONFIG_DESCRIBE_TASKS)
		urgent |= ehprof_task_info_add(cpu->capture, sample);

	for (i = 0; i < moment->nr_kernel; i++)
		((u64 *)(sample + 1))[i] = moment->kernel[i];
	sample->record.size = draft.size;
	sample->record.type = EHPROF_RECORD_SAMPLE;
	sample->record.flags = draft.flags;
	sample->weight = moment->weight;
	sample->time_ns = ktime_get_mono_fast_ns();
	sample->nr_kernel = moment->nr_kernel;
	sample->nr_user = draft.nr_user;
	sample->nr_interp = draft.nr_interp;
	sample->stop_reason = draft.end;

	cpu->count.written++;
	cpu->count.user_frames += draft.nr_user;
	cpu->count.ring_bytes += draft.size;
	if (ehprof_ring_commit(&cpu->ring, draft.size, urgent))
		ehprof_worker_ask(cpu->capture, EHPROF_JOB_WAKE);
}

static void save_kernel_stack(struct ehprof_moment *moment,
			      struct pt_regs *regs)
{
	moment->nr_kernel = 0;
	if (!regs || !user_mode(regs))
		moment->nr_kernel = ehprof_arch_kernel_stack(
			regs, moment->kernel, ARRAY_SIZE(moment->kernel));
}

static bool load_user_regs(struct ehprof_cpu *cpu, struct pt_regs *regs)
{
	return has_user_stack() && ehprof_arch_user_regs(regs, &cpu->walk.regs);
}

#ifdef CONFIG_IRQ_WORK
/* Runs in hard interrupt, before the task has run any more user code. */
static void finish_handoff(struct irq_work *work)
{
	struct ehprof_cpu *cpu =
		container_of(work, struct ehprof_cpu, handoff.work);
	struct ehprof_handoff *handoff = &cpu->handoff;
	struct pt_regs *regs = get_irq_regs();
	bool waited = cpu->capture->waits;
	u64 start_ns = sched_clock();

	rcu_read_lock();
	if (cpu->number != smp_processor_id() || handoff->task != current ||
	    handoff->mm != current->mm || (waited && regs && user_mode(regs))) {
		ehprof_count_drop(cpu, EHPROF_DROP_TASK_CHANGED,
				  handoff->moment.weight);
	} else if (handoff->has_regs) {
		cpu->walk.regs = handoff->regs;
		write_sample(cpu, &handoff->moment, true);
	} else if (!waited && !EHPROF_USER_REGS_KEEP) {
		write_sample(cpu, &handoff->moment, false);
	} else {
		if (waited)
			save_kernel_stack(&handoff->moment, regs);
		write_sample(cpu, &handoff->moment, load_user_regs(cpu, regs));
	}
	rcu_read_unlock();
	ehprof_pace_charge(&cpu->pace, start_ns);
	barrier(); /* an NMI may reuse the hand-off from here on */
	WRITE_ONCE(handoff->pending, false);
}

static bool begin_handoff(struct ehprof_cpu *cpu, struct task_struct *task,
			  u64 weight, u16 flags)
{
	struct ehprof_handoff *handoff = &cpu->handoff;

	if (READ_ONCE(handoff->pending)) {
		ehprof_count_drop(cpu, EHPROF_DROP_NESTED, weight);
		return false;
	}
	handoff->pending = true;
	handoff->task = task;
	handoff->mm = task->mm;
	handoff->has_regs = false;
	handoff->moment.weight = weight;
	handoff->moment.flags = flags;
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

static void sample_in_nmi(struct ehprof_cpu *cpu, struct pt_regs *regs,
			  u64 weight)
{
	struct ehprof_handoff *handoff = &cpu->handoff;

	if (!begin_handoff(cpu, current, weight, 0))
		return;
	save_kernel_stack(&handoff->moment, regs);
	handoff->has_regs = nmi_reads_regs(regs) && has_user_stack() &&
			    ehprof_arch_user_regs(regs, &handoff->regs);
	irq_work_queue(&handoff->work);
}

void ehprof_handoff_task(struct ehprof_cpu *cpu, struct task_struct *task,
			 u64 weight, u16 flags)
{
	if (begin_handoff(cpu, task, weight, flags))
		irq_work_queue(&cpu->handoff.work);
}

void ehprof_handoff_init(struct ehprof_cpu *cpu)
{
	ehprof_init_hard_irq_work(&cpu->handoff.work, finish_handoff);
}

void ehprof_handoff_sync(struct ehprof_cpu *cpu)
{
	irq_work_sync(&cpu->handoff.work);
}
#else
/* Such a kernel has neither perf nor off-CPU events, so nothing hands off. */
static void sample_in_nmi(struct ehprof_cpu *cpu, struct pt_regs *regs,
			  u64 weight)
{
	ehprof_count_drop(cpu, EHPROF_DROP_NESTED, weight);
}

void ehprof_handoff_init(struct ehprof_cpu *cpu)
{
}

void ehprof_handoff_sync(struct ehprof_cpu *cpu)
{
}
#endif

static void take_sample(struct ehprof_cpu *cpu, struct pt_regs *regs,
			u64 weight)
{
	unsigned long flags;
	u64 start_ns;
	u32 events;

	events = ehprof_pace_admit(&cpu->pace);
	if (!events)
		return;
	if (in_nmi()) {
		sample_in_nmi(cpu, regs, weight * events);
		return;
	}

	local_irq_save(flags);
	start_ns = sched_clock();
	cpu->moment.weight = weight * events;
	save_kernel_stack(&cpu->moment, regs);
	write_sample(cpu, &cpu->moment, load_user_regs(cpu, regs));
	ehprof_pace_charge(&cpu->pace, start_ns);
	local_irq_restore(flags);
}

void ehprof_sample(struct ehprof_cpu *cpu, struct pt_regs *regs, u64 weight)
{
	/* An idle CPU still does real work in soft interrupts. */
	if (!current->pid && !in_serving_softirq())
		return;
	rcu_read_lock();
	if (is_target(cpu->capture, current))
		take_sample(cpu, regs, weight);
	rcu_read_unlock();
}
