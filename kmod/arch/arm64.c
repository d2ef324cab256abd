// SPDX-License-Identifier: GPL-2.0-or-later
/* Registers and kernel stacks on arm64, for 64- and 32-bit tasks. */
#include "arch/arch.h"

#ifdef CONFIG_ARM64_PTR_AUTH
#include <asm/pointer_auth.h>
#define signature_mask() ptrauth_user_pac_mask()
#else
#define signature_mask() 0
#endif

#define NR_ARM_REGS 15
#define FP_COLUMN 29
#define SP_COLUMN 31
#if HAVE_ARM64_THREAD_UW
#define SAVED_TLS uw.tp_value
#else
#define SAVED_TLS tp_value
#endif

struct pt_regs *ehprof_arch_saved_regs(struct task_struct *task,
				       struct pt_regs *regs)
{
	regs->regs[FP_COLUMN] = task->thread.cpu_context.fp;
	regs->sp = task->thread.cpu_context.sp;
	regs->pc = task->thread.cpu_context.pc;
	return regs;
}

bool ehprof_arch_user_regs(struct task_struct *task, struct pt_regs *regs,
			   struct ehprof_regs *out)
{
	const struct pt_regs *user = task_pt_regs(task);
	unsigned int i;

	out->pc = user->pc;
	if (compat_user_mode(user)) {
		for (i = 0; i < NR_ARM_REGS; i++)
			out->reg[i] = (u32)user->regs[i];
		out->pointer_mask = 0;
		out->valid = (1U << NR_ARM_REGS) - 1;
		out->isa = EHPROF_ISA_ARM;
		out->flags = compat_thumb_mode(user) ? EHPROF_REGS_ISA_MODE : 0;
		return true;
	}
	memcpy(out->reg, user->regs, sizeof(user->regs));
	out->reg[SP_COLUMN] = user->sp;
	out->pointer_mask = signature_mask();
	out->valid = ~0U;
	out->isa = EHPROF_ISA_ARM64;
	out->flags = 0;
	return true;
}

/*
 * The traces of old kernels leave out the interrupted pc, and many kernels are
 * built with none. All of them keep a chain of these in x29.
 */
struct frame_record {
	unsigned long next, return_address;
};

static bool on_task_stack(struct task_struct *task, unsigned long address,
			  size_t size)
{
	unsigned long low = (unsigned long)task_stack_page(task);

	return address - low <= (unsigned long)task_pt_regs(task) - low - size;
}

/* The chain climbs one stack, or leaves an interrupt's for the task's. */
static bool may_follow(struct task_struct *task, unsigned long sp,
		       unsigned long fp)
{
	bool to_task_stack =
		on_task_stack(task, fp, sizeof(struct frame_record));

	if (on_task_stack(task, sp, 0))
		return to_task_stack && fp >= sp;
	return to_task_stack || fp - sp < THREAD_SIZE;
}

static unsigned long without_signature(unsigned long address)
{
	register unsigned long lr asm("x30") = address;

	/* XPACLRI, which does nothing on a CPU that signs nothing. */
	asm("hint #7" : "+r"(lr));
	return lr;
}

unsigned int ehprof_arch_kernel_stack(struct task_struct *task,
				      struct pt_regs *regs, u64 *frames,
				      unsigned int max)
{
	unsigned long fp = regs ? regs->regs[FP_COLUMN] :
				  (unsigned long)__builtin_frame_address(0);
	unsigned long sp = regs ? regs->sp : fp, pc;
	struct frame_record record;
	unsigned int count = 0;

#if HAVE_STACK_TRACE_SAVE || defined(FRAME_META_TYPE_PT_REGS)
	if (task == current)
		return ehprof_saved_kernel_stack(regs, frames, max);
#endif
	if (regs && max)
		frames[count++] = regs->pc;
	while (count < max && !(fp & 7)) {
		if (!may_follow(task, sp, fp) ||
		    copy_from_kernel_nofault(&record, (void *)fp,
					     sizeof(record)))
			break;
		pc = without_signature(record.return_address);
		/* From 4.5 to 4.13, an interrupt's last record points to its pt_regs. */
		if (on_task_stack(task, pc, sizeof(*regs)))
			pc = ((struct pt_regs *)pc)->pc;
		if (pc < TASK_SIZE_64)
			break;
		frames[count++] = pc;
		sp = fp + sizeof(record);
		fp = record.next;
	}
#ifdef FRAME_META_TYPE_PT_REGS
	/* The last record is in the task's pt_regs. Any other is an exception's. */
	if (count < max && on_task_stack(task, fp, 1))
		frames[count++] = EHPROF_KERNEL_GAP;
#endif
	return count;
}

u64 ehprof_arch_thread_pointer(struct task_struct *task, enum ehprof_isa isa)
{
	u64 value;

	if (task != current)
		return task->thread.SAVED_TLS;
	/* Old kernels have no read_sysreg(). */
	if (isa == EHPROF_ISA_ARM)
		asm volatile("mrs %0, tpidrro_el0" : "=r"(value));
	else
		asm volatile("mrs %0, tpidr_el0" : "=r"(value));
	return value;
}
