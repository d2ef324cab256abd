// SPDX-License-Identifier: GPL-2.0-or-later
/* A record holds the task's ids, its kernel stack and its user stack. */
#include "sample/sample_record.h"

#include <linux/pid_namespace.h>

#include "arch/arch.h"
#include "sample/user_stack.h"

static void describe_task(const struct ehprof_task_filter *filter,
			  struct ehprof_sample *sample)
{
	struct task_struct *task = current, *parent;
	bool outermost = !filter->pid_ns->level;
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
		sample->pid = task_tgid_nr_ns(task, filter->pid_ns);
		sample->tid = task_pid_nr_ns(task, filter->pid_ns);
		sample->parent_pid = task_tgid_nr_ns(parent, filter->pid_ns);
	}
	memcpy(sample->process_comm, task->group_leader->comm,
	       sizeof(sample->comm));
	/* The type of start_time has varied, and only its bits matter here. */
	memcpy(&born, &task->group_leader->start_time, sizeof(born));
	sample->exec_id =
		(u32)(born ^ born >> 32) + (u32)ehprof_exec_count(task);
}

void ehprof_sample_record_write(struct ehprof_cpu_state *cpu,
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
	builder.flags = head->flags;
	if (current->flags & PF_KTHREAD)
		builder.flags |= EHPROF_SAMPLE_KERNEL_THREAD;

	if (has_regs)
		ehprof_keep_fault_address(ehprof_user_stack_add(cpu, &builder));
	else
		builder.stop_reason = ehprof_has_user_stack() ?
					      EHPROF_STOP_NO_REGISTER :
					      EHPROF_STOP_NO_USER_STACK;
	sample = builder.sample;
	describe_task(cpu->shared.filter, sample);
	urgent = builder.stop_reason == EHPROF_STOP_NOT_LOADED;
	if (cpu->shared.seen_tasks)
		urgent |= ehprof_task_info_add(cpu->shared.dsos,
					       cpu->shared.seen_tasks, sample);

	for (i = 0; i < head->nr_kernel; i++)
		((u64 *)(sample + 1))[i] = head->kernel[i];
	sample->record.size = builder.size;
	sample->record.type = EHPROF_RECORD_SAMPLE;
	sample->record.flags = builder.flags;
	sample->weight = head->weight;
	sample->time_ns = ktime_get_mono_fast_ns();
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
