// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the user registers that old x86-64 entry code leaves out of pt_regs.
 *
 * Up to 4.14 a system call leaves rbx, rbp and r12 to r15 for C functions to
 * preserve, so the user's rbp is the last link of the kernel's chain of frames.
 * 3.10 does so in interrupts too, except for rbp. Its system calls lack more,
 * which is the business of x86_old_syscall.c.
 */
#include "arch/x86.h"

#if !HAVE_X86_FULL_ENTRY_FRAME
#include <asm/msr.h>
#include <asm/stacktrace.h>

#if !HAVE_X86_UNWIND_START
#define get_frame_pointer stack_frame
#endif

#define VFORK_RETURN_32 BIT(X86_RCX)
#define MAX_LINKS 128

static bool on_task_stack(struct task_struct *task, unsigned long address)
{
	return address - (unsigned long)task_stack_page(task) <=
	       THREAD_SIZE - X86_FRAME_BYTES;
}

/*
 * Follows the frames from @bp on an interrupt's stack, and returns the first that
 * is on the task's stack. If there is none, it returns the interrupt's outermost.
 */
static unsigned long interrupted_frame(struct task_struct *task,
				       unsigned long bp)
{
	unsigned long next;
	unsigned int i;

	for (i = 0; i < MAX_LINKS && !on_task_stack(task, bp); i++, bp = next) {
		if (probe_kernel_read(&next, (void *)bp, sizeof(next)) ||
		    (!on_task_stack(task, next) && next - bp >= IRQ_STACK_SIZE))
			break;
	}
	/* From 4.10 an interrupt links to its pt_regs, and sets the low bit. */
	if (on_task_stack(task, bp) && (bp & 7) == 1 &&
	    !probe_kernel_read(&next, &((struct pt_regs *)(bp - 1))->bp,
			       sizeof(next)))
		return next;
	return bp;
}

/* Above its outermost @frame, an interrupt keeps a pointer into what it saved. */
static bool interrupted_user_code(struct task_struct *task, unsigned long frame)
{
	unsigned long saved;

	return !probe_kernel_read(&saved, (void *)frame + X86_FRAME_BYTES,
				  sizeof(saved)) &&
	       saved - (unsigned long)task_pt_regs(task) <=
		       offsetof(struct pt_regs, bp);
}

/* The frame of the function that the entry code called, or 0. */
static unsigned long outermost_frame(struct task_struct *task, unsigned long bp)
{
	unsigned long next;
	unsigned int i;

	if (!IS_ENABLED(CONFIG_FRAME_POINTER) || !on_task_stack(task, bp))
		return 0;
	for (i = 0; i < MAX_LINKS && !(bp & 7); i++, bp = next) {
		next = *(unsigned long *)bp;
		if (!on_task_stack(task, next))
			return bp;
		if (next <= bp)
			break;
	}
	return 0;
}

#if !HAVE_X86_OLD_RSP
/* The fast path of a system call fits in this, and its slow exit starts later. */
#define FAST_PATH_BYTES 256

bool ehprof_x86_recover_in_entry(const struct ehprof_x86_place *at,
				 struct ehprof_regs *out)
{
	unsigned long entry;

	rdmsrl(MSR_LSTAR, entry);
	if (at->ip - entry >= FAST_PATH_BYTES)
		return false;
	/* Interrupts are turned on while the user's pc is still in rcx. */
	if (at->sp > (unsigned long)task_pt_regs(at->task))
		out->pc = at->cx;
	/* Entry code that clears rbp has saved it first. */
	if (at->bp)
		out->reg[X86_RBP] = at->bp;
	out->valid = BIT(X86_RBP) | BIT(X86_RSP);
	return true;
}

void ehprof_x86_recover_in_syscall(const struct ehprof_x86_place *at,
				   struct ehprof_regs *out)
{
	unsigned long first_frame =
		(unsigned long)task_pt_regs(at->task) - X86_FRAME_BYTES;

	out->valid = BIT(X86_RSP) | BIT(X86_RBP) | X86_VFORK_RETURN;
	if (at->frame == first_frame) {
		/* Entry code that clears rbp has saved it first. */
		if (*(unsigned long *)at->frame)
			out->reg[X86_RBP] = *(unsigned long *)at->frame;
	} else if (at->sp >= first_frame && at->bp < TASK_SIZE &&
		   IS_ENABLED(CONFIG_FRAME_POINTER) && at->bp) {
		/* No function has put its own frame in rbp. */
		out->reg[X86_RBP] = at->bp;
	} else {
		out->valid &= ~BIT(X86_RBP);
	}
}
#endif

/*
 * A negative orig_ax says that the task entered by an interrupt or a fault, which
 * fills in pt_regs at once. A 32-bit system call can still have an earlier value.
 */
static bool is_leaving_interrupt(struct task_struct *task)
{
	return (long)task_pt_regs(task)->orig_ax < 0 &&
	       !test_tsk_thread_flag(task, TIF_IA32);
}

static bool recover(struct task_struct *task, struct pt_regs *regs,
		    struct ehprof_regs *out)
{
	struct pt_regs *user = task_pt_regs(task);
	/* The highest stack pointer with which entry code calls a function. */
	unsigned long call_sp =
		(unsigned long)(HAVE_X86_OLD_RSP ? &user->r11 : &user->r15);
	struct ehprof_x86_place at = { task };

	if (HAVE_X86_OLD_RSP)
		out->valid &= ~X86_CALLEE_SAVED | BIT(X86_RBP);
	if (regs && user_mode(regs))
		return true;
	if (task != current) {
		at.sp = task->thread.sp;
		at.bp = (unsigned long)get_frame_pointer(task, NULL);
	} else if (regs && on_task_stack(task, regs->sp)) {
		at.ip = regs->ip;
		at.sp = regs->sp;
		at.bp = regs->bp;
		at.cx = regs->cx;
	} else if (IS_ENABLED(CONFIG_FRAME_POINTER)) {
		/* Assembly can keep data in rbp, which might point at a device. */
		if (regs && !on_task_stack(task, regs->bp) &&
		    regs->bp - regs->sp >= IRQ_STACK_SIZE)
			return false;
		at.bp = interrupted_frame(
			task, regs ? regs->bp :
				     (unsigned long)__builtin_frame_address(0));
		/* An earlier interrupt may have landed before pt_regs was filled. */
		if (!on_task_stack(task, at.bp))
			return interrupted_user_code(task, at.bp);
	}

	if (at.sp >= (unsigned long)user) {
		if (ehprof_x86_recover_in_entry(&at, out))
			return true;
		/* pt_regs may still hold the pc of an earlier entry. */
		if (at.sp > call_sp || (HAVE_X86_OLD_RSP && at.sp == call_sp &&
					!is_leaving_interrupt(task)))
			return false;
	}
	at.frame = outermost_frame(task, at.bp);
	if ((long)user->orig_ax < 0) {
		/* On its way out, 3.10 drops to a short frame, and overwrites rbp's slot. */
		if (at.frame >= (unsigned long)user)
			out->reg[X86_RBP] = *(unsigned long *)at.frame;
		else if (at.sp > (unsigned long)user)
			out->reg[X86_RBP] = at.bp;
		return true;
	}
	if (test_tsk_thread_flag(task, TIF_IA32)) {
		out->valid = BIT(X86_RSP) | VFORK_RETURN_32;
		return true;
	}
	ehprof_x86_recover_in_syscall(&at, out);
	return true;
}

bool ehprof_x86_recover_regs(struct task_struct *task, struct pt_regs *regs,
			     struct ehprof_regs *out)
{
	unsigned int i;

	if (!recover(task, regs, out))
		return false;
	if (task != current)
		out->valid |= X86_ARGUMENTS;
	/* An unsaved slot holds an old word of the kernel's stack. */
	for (i = 0; i < 16; i++)
		if (!(out->valid & BIT(i)))
			out->reg[i] = 0;
	return true;
}
#endif
