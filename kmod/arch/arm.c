// SPDX-License-Identifier: GPL-2.0-or-later
/* Registers and kernel stacks on 32-bit ARM. */
#include "arch/arch.h"

#include <asm/stacktrace.h>

#define NR_REGS 15
/* The kernel's helpers for atomic operations and TLS that use no stack. */
#define LEAF_HELPERS_START 0xffff0fa0
#define LEAF_HELPERS_BYTES 0x50

struct pt_regs *ehprof_arch_saved_regs(struct task_struct *task,
				       struct pt_regs *regs)
{
	regs->uregs[IS_ENABLED(CONFIG_THUMB2_KERNEL) ? 7 : 11] =
		thread_saved_fp(task);
	regs->ARM_sp = thread_saved_sp(task);
	regs->ARM_pc = thread_saved_pc(task);
	return regs;
}

bool ehprof_arch_user_regs(struct task_struct *task, struct pt_regs *regs,
			   struct ehprof_regs *out)
{
	const struct pt_regs *user = task_pt_regs(task);
	unsigned int i;

	for (i = 0; i < NR_REGS; i++)
		out->reg[i] = user->uregs[i];
	out->pc = user->ARM_pc;
	out->pointer_mask = 0;
	out->valid = (1U << NR_REGS) - 1;
	out->isa = EHPROF_ISA_ARM;
	out->flags = thumb_mode(user) ? EHPROF_REGS_ISA_MODE : 0;
	/* They lie in no mapping, so their time goes to the call. */
	if (user->ARM_pc - LEAF_HELPERS_START < LEAF_HELPERS_BYTES) {
		out->pc = user->ARM_lr & ~1UL;
		out->valid &= ~BIT(14);
		out->flags = EHPROF_REGS_CALLER |
			     (user->ARM_lr & 1 ? EHPROF_REGS_ISA_MODE : 0);
	}
	return true;
}

#if HAVE_ARM_WALK_STACKFRAME
struct trace {
	u64 *frames;
	unsigned int count, max;
	unsigned long sp; /* of the last frame */
	unsigned long stack; /* where another task's starts, or 0 */
};

static int add_frame(struct stackframe *frame, void *data)
{
	struct trace *trace = data;

	/* The unwinder trusts the sp that it loads, from a stack that may be in use. */
	if (trace->count == trace->max || frame->pc < TASK_SIZE ||
	    (trace->stack && frame->sp - trace->stack >= THREAD_SIZE))
		return 1;
	trace->frames[trace->count++] = frame->pc;
	trace->sp = frame->sp;
	return 0;
}

/*
 * Whether @sp is the entry code's. That code pushes two words below pt_regs, and
 * on its way out pops both them and pt_regs.
 */
static bool is_at_entry(struct task_struct *task, unsigned long sp)
{
	unsigned long low = (unsigned long)task_pt_regs(task) - 8;

	return sp - low <= sizeof(struct pt_regs) + 16;
}

static unsigned int kernel_stack(struct task_struct *task, struct pt_regs *regs,
				 u64 *frames, unsigned int max)
{
	struct trace trace = { frames, 0, max };
	struct stackframe frame = { 0 };

	if (!regs)
		return ehprof_saved_kernel_stack(NULL, frames, max);
	trace.stack = task == current ? 0 : (long)task_stack_page(task);
#if HAVE_ARM_GET_CURRENT_STACKFRAME
	arm_get_current_stackframe(regs, &frame);
#else
	frame.fp = regs->uregs[IS_ENABLED(CONFIG_THUMB2_KERNEL) ? 7 : 11];
	frame.sp = regs->ARM_sp;
	frame.lr = regs->ARM_lr;
	frame.pc = regs->ARM_pc;
#endif
	walk_stackframe(&frame, add_frame, &trace);
	/*
	 * Assembly with no unwind table ends the walk short of the entry code. So
	 * does a prologue, whose table gives any word as the last caller.
	 */
	if (trace.count && trace.count < max && !is_at_entry(task, trace.sp)) {
		trace.count -= trace.count > 1;
		frames[trace.count++] = EHPROF_KERNEL_GAP;
	}
	return trace.count;
}
#else
#define kernel_stack(task, ...) ehprof_saved_kernel_stack(__VA_ARGS__)
#endif

unsigned int ehprof_arch_kernel_stack(struct task_struct *task,
				      struct pt_regs *regs, u64 *frames,
				      unsigned int max)
{
	unsigned int count = kernel_stack(task, regs, frames, max);

	/* The generic interface has only the pc of another task. */
	if (!HAVE_ARM_WALK_STACKFRAME && task != current && count < max)
		frames[count++] = EHPROF_KERNEL_GAP;
	/*
	 * The reader names the byte before a return address. A system call
	 * returns to a label, and the byte before that is another function's.
	 */
	if (count > 1 && count < max &&
	    frames[count - 1] != EHPROF_KERNEL_GAP &&
	    !(task->flags & PF_KTHREAD))
		frames[count - 1] += 2;
	return count;
}

u64 ehprof_arch_thread_pointer(struct task_struct *task, enum ehprof_isa isa)
{
	unsigned long value;

	/* It is one word on old kernels, and the first of two on others. */
	memcpy(&value, &task_thread_info(task)->tp_value, sizeof(value));
	return value;
}
