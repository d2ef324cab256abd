// SPDX-License-Identifier: GPL-2.0-or-later
/* Registers and kernel stacks on 64-bit RISC-V. */
#include "arch/arch.h"

#ifdef CONFIG_COMPAT
#define IS_32_BIT(task) test_tsk_thread_flag(task, TIF_32BIT)
#else
#define IS_32_BIT(task) false
#endif

/* The code that calls every handler. An unused local can hold an old pt_regs. */
#define ENTRY_CODE_BYTES 1024

struct pt_regs *ehprof_arch_saved_regs(struct task_struct *task,
				       struct pt_regs *regs)
{
	regs->s0 = task->thread.s[0];
	regs->sp = task->thread.sp;
	regs->epc = task->thread.ra;
	return regs;
}

bool ehprof_arch_user_regs(struct task_struct *task, struct pt_regs *regs,
			   struct ehprof_regs *out)
{
	const struct pt_regs *user = task_pt_regs(task);

	/* pt_regs starts with x0 to x31, but has the pc in the place of x0. */
	memcpy(out->reg, user, sizeof(out->reg));
	out->pc = out->reg[0];
	out->reg[0] = 0;
	if (user->cause == EXC_SYSCALL)
		out->reg[10] = user->orig_a0;
	out->pointer_mask = 0;
	out->valid = ~0U;
	out->isa = EHPROF_ISA_RISCV64;
	out->flags = 0;
	return !IS_32_BIT(task);
}

/*
 * The chain climbs one stack, or leaves an interrupt's for the task's at @low. An
 * @sp that is aligned to the size of a stack is the top of one, with no frame above it.
 */
static bool may_follow(unsigned long low, unsigned long sp, unsigned long fp)
{
	if (sp - low >= THREAD_SIZE && fp - low < THREAD_SIZE)
		sp = low + 1;
	return !(fp & 7) && fp >= sp + 16 && fp <= ALIGN(sp, THREAD_SIZE);
}

/*
 * The kernel's own unwinder cannot start from registers, and guesses if it has no
 * frame pointers. s0 points just above a function's saved s0 and return address.
 */
unsigned int ehprof_arch_kernel_stack(struct task_struct *task,
				      struct pt_regs *regs, u64 *frames,
				      unsigned int max)
{
	unsigned long top = (unsigned long)task_pt_regs(task), sp, fp, pc;
	unsigned long low = (unsigned long)task_stack_page(task);
	unsigned int count = 0;

	if (!regs || !max)
		return 0;
	frames[count++] = regs->epc;
	if (!EHPROF_HAS_KERNEL_STACKS)
		return count;
	for (sp = regs->sp, fp = regs->s0; count < max && sp != top;) {
		const unsigned long *record = (unsigned long *)fp - 2;

		if (!may_follow(low, sp, fp)) {
			frames[count++] = EHPROF_KERNEL_GAP;
			break;
		}
		sp = fp;
		fp = record[0];
		pc = record[1];
		/* A function that calls no other saves only s0. */
		if (regs &&
		    (sp == top ? pc < TASK_SIZE : may_follow(low, sp, pc))) {
			fp = pc;
			pc = regs->ra;
		}
		frames[count++] = pc;
		/* Above an exception's handler lies pt_regs, and then what it left. */
		regs = (struct pt_regs *)sp;
		if (sp == top || count == max ||
		    pc - csr_read(CSR_TVEC) >= ENTRY_CODE_BYTES ||
		    !may_follow(low, sp, sp + sizeof(*regs)) ||
		    regs->sp != sp + ALIGN(sizeof(*regs), 16) ||
		    user_mode(regs)) {
			regs = NULL;
			continue;
		}
		frames[count++] = regs->epc + 2;
		sp = regs->sp;
		fp = regs->s0;
	}
	return count;
}

u64 ehprof_arch_thread_pointer(struct task_struct *task, enum ehprof_isa isa)
{
	return task_pt_regs(task)->tp;
}
