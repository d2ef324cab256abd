// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks at another thread, from the reader's own. Its memory is left to the reader. */
#include "arch/arch.h"
#include "dso/vma.h"
#include "sample/sample.h"

/*
 * A dead task's kernel stack is freed at once. The task cannot get past exit_fs()
 * while task_lock() is held, nor wake while its pi_lock is. One that was preempted
 * can run meanwhile: the walks stay inside its stack, and the reader finds out.
 */
static enum ehprof_stop_reason read_stack(struct task_struct *task,
					  struct ehprof_thread_stack *out)
{
	enum ehprof_stop_reason stop = EHPROF_STOP_NO_USER_STACK;
	struct ehprof_regs *user = (void *)out->regs;
	struct vm_area_struct *vma;
	struct pt_regs saved = {};
	bool is_queued;

	raw_spin_lock_irq(&task->pi_lock);
	is_queued = READ_ONCE(task->on_rq);
	smp_rmb(); /* a task has its exit state before it last leaves its queue */
	if (task->fs || !(is_queued || READ_ONCE(task->exit_state))) {
		struct pt_regs *regs = ehprof_arch_saved_regs(task, &saved);

		out->thread.sample.nr_kernel = ehprof_arch_kernel_stack(
			task, regs, out->kernel, ARRAY_SIZE(out->kernel));
		if (ehprof_has_user_stack(task))
			stop = ehprof_arch_user_regs(task, regs, user) ?
				       EHPROF_STOP_NONE :
				       EHPROF_STOP_NO_REGISTER;
	}
	raw_spin_unlock_irq(&task->pi_lock);
	if (stop)
		return stop;
	out->thread_pointer = ehprof_arch_thread_pointer(task, user->isa);
	if (!mmap_read_trylock(task->mm))
		return EHPROF_STOP_LOCK_BUSY;
	vma = ehprof_vma_readable(
		task->mm,
		out->address ?: user->reg[ehprof_isa_info(user->isa)->sp]);
	out->start = vma ? vma->vm_start : 0;
	out->end = vma ? vma->vm_end : 0;
	mmap_read_unlock(task->mm);
	return vma ? EHPROF_STOP_NONE : EHPROF_STOP_UNREADABLE;
}

static void read_state(struct task_struct *task, struct ehprof_thread *out)
{
	const struct pid *pid = task_pid(task);
	u32 switches = READ_ONCE(task->nvcsw) + READ_ONCE(task->nivcsw);

	/* A switch is counted before it is over, so this lies between two counts. */
	smp_rmb();
	out->on_cpu = ehprof_task_on_cpu(task);
	out->state = ehprof_task_state(task) | READ_ONCE(task->exit_state);
	smp_rmb(); /* likewise */
	out->sleeps = READ_ONCE(task->nvcsw);
	out->switches = out->sleeps + READ_ONCE(task->nivcsw);
	out->on_cpu |= out->switches != switches;
	out->displaced_ns = -1;
	if (task_cpu(task) == raw_smp_processor_id())
		out->displaced_ns =
			current->se.exec_start - task->se.exec_start;
	out->inner_tid = pid ? pid->numbers[pid->level].nr : 0;
	out->nr_threads = get_nr_threads(task);
	if (task->flags & PF_KTHREAD)
		out->sample.record.flags = EHPROF_SAMPLE_KERNEL_THREAD;
}

/* Under RCU and task_lock(), which also keeps the address space. */
static void look(const struct ehprof_shared_parts *shared,
		 struct task_struct *task, struct ehprof_thread_stack *out,
		 bool with_stack)
{
	struct ehprof_thread *thread = &out->thread;
	struct ehprof_sample *sample = &thread->sample;

	read_state(task, thread);
	ehprof_describe_task(shared->filter, task, sample);
	/* /proc gives the root for each version 1 group of a task that exits. */
	if (!(READ_ONCE(task->flags) & PF_EXITING))
		ehprof_read_cgroups(task, &sample->cgroup_set,
				    &sample->cgroup_id);
	thread->is_target = ehprof_task_filter_matches(shared->filter, task);
	if (!thread->is_target)
		return;
	if (thread->mappings_isa && ehprof_has_user_stack(task)) {
		local_irq_disable();
		thread->request_id = ehprof_deferred_maps_ask(
			shared->maps, task, thread->mappings_isa, 0, false);
		local_irq_enable();
	}
	if (with_stack && shared->seen_tasks)
		ehprof_task_info_add(shared->dsos, shared->seen_tasks, task,
				     sample);
	if (with_stack && !thread->on_cpu)
		sample->stop_reason = read_stack(task, out);
}

int ehprof_thread_look(const struct ehprof_shared_parts *shared,
		       struct ehprof_thread_stack *out, bool with_stack)
{
	struct task_struct *task;

	if (out->thread.mappings_isa >= EHPROF_NR_ISAS || out->thread.reserved)
		return -EINVAL;
	rcu_read_lock();
	task = pid_task(find_vpid(out->thread.sample.tid), PIDTYPE_PID);
	if (task) {
		task_lock(task);
		look(shared, task, out, with_stack);
		task_unlock(task);
	}
	rcu_read_unlock();
	return task ? 0 : -ESRCH;
}
