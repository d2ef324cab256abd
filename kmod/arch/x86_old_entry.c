// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Finds the user registers that old x86-64 entry code leaves out of pt_regs.
 *
 * Up to 4.14 a system call leaves rbx, rbp and r12 to r15 for C functions to
 * preserve, so the user's rbp is the last link of the kernel's chain of frames.
 * 3.10 does so in interrupts too, except for rbp. Its system calls push a short
 * frame that starts at r11, and keep the user's rsp in a per-CPU variable.
 */
#include "arch/x86.h"

#if !HAVE_X86_FULL_ENTRY_FRAME
#include <asm/msr.h>
#include <linux/compat.h>

#define CALLEE_SAVED (BIT(X86_RBX) | 0xf000)
/* vfork keeps its return address in an argument's register, which is saved. */
#define VFORK_RETURN BIT(X86_RDI)
#define VFORK_RETURN_32 BIT(X86_RCX)
#define RED_ZONE 128
#define MAX_LINKS 128
/* A call and a push of rbp. */
#define FRAME_BYTES 16
/* The fast path of a system call fits in this, and its slow exit starts later. */
#define FAST_PATH_BYTES 256

/* The stack pointer of the entry code when it calls a system call. */
static unsigned long entry_sp(void)
{
	struct pt_regs *user = task_pt_regs(current);

	return (unsigned long)(HAVE_X86_OLD_RSP ? &user->r11 : &user->r15);
}

static bool on_task_stack(unsigned long address)
{
	return address - (unsigned long)task_stack_page(current) <=
	       THREAD_SIZE - FRAME_BYTES;
}

/* The rbp that the current interrupt found, where no registers say. */
static unsigned long interrupted_frame(void)
{
	unsigned long bp = (unsigned long)__builtin_frame_address(0), next;
	unsigned int i;

	for (i = 0; i < MAX_LINKS && !on_task_stack(bp); i++, bp = next) {
		if (!IS_ENABLED(CONFIG_FRAME_POINTER) ||
		    probe_kernel_read(&next, (void *)bp, sizeof(next)) ||
		    (!on_task_stack(next) && next - bp >= IRQ_STACK_SIZE))
			break;
	}
	return bp;
}

/* The frame of the function that the entry code called, or 0. */
static unsigned long outermost_frame(unsigned long bp)
{
	unsigned long next;
	unsigned int i;

	if (!IS_ENABLED(CONFIG_FRAME_POINTER) || !on_task_stack(bp))
		return 0;
	for (i = 0; i < MAX_LINKS && !(bp & 7); i++, bp = next) {
		next = *(unsigned long *)bp;
		if (!on_task_stack(next))
			return bp;
		if (next <= bp)
			break;
	}
	return 0;
}

/*
 * The per-CPU variable is not exported, but compat_alloc_user_space() gives its
 * low half, less the red zone and a length, rounded down to 16. Two lengths give
 * an aligned value exactly. The high half comes from pt_regs, which still holds
 * the rsp of the task's last interrupt or fault.
 */
static void recover_old_rsp(struct ehprof_regs *out)
{
#if HAVE_X86_OLD_RSP && defined(CONFIG_COMPAT)
	u32 low = (unsigned long)compat_alloc_user_space(0);
	bool odd_word = (unsigned long)compat_alloc_user_space(8) == low;

	low += RED_ZONE + (odd_word ? 8 : 0);
	out->reg[X86_RSP] += (s32)(low - (u32)out->reg[X86_RSP]);
#elif HAVE_X86_OLD_RSP
	out->valid &= ~BIT(X86_RSP);
#endif
}

/* A system call turns interrupts on while the user's pc is still in rcx. */
static bool pc_is_saved(const struct pt_regs *regs, const u8 *entry)
{
	static const u8 store_rcx[] = { 0x48, 0x89, 0x4c, 0x24, 0x50 };

	if (regs->sp > entry_sp() || !HAVE_X86_OLD_RSP)
		return regs->sp == entry_sp();
	/* 3.10 makes room for the frame first. */
	for (; (unsigned long)entry < regs->ip; entry++)
		if (!memcmp(entry, store_rcx, sizeof(store_rcx)))
			return true;
	return false;
}

static bool recover_on_fast_path(struct pt_regs *regs, struct ehprof_regs *out)
{
	unsigned long entry;

	rdmsrl(MSR_LSTAR, entry);
	if (regs->ip - entry >= FAST_PATH_BYTES)
		return false;
	if (!pc_is_saved(regs, (const u8 *)entry))
		out->pc = regs->cx;
	/* Entry code that clears rbp has saved it first. */
	if (regs->bp)
		out->reg[X86_RBP] = regs->bp;
	out->valid = BIT(X86_RBP) | BIT(X86_RSP);
	recover_old_rsp(out);
	return true;
}

static void recover_in_syscall(unsigned long sp, unsigned long bp,
			       struct ehprof_regs *out)
{
	unsigned long frame = outermost_frame(bp);
	unsigned long full_frame = (unsigned long)task_pt_regs(current);

	out->valid = BIT(X86_RSP) | BIT(X86_RBP) | VFORK_RETURN;
	if (frame == entry_sp() - FRAME_BYTES) {
		/* Entry code that clears rbp has saved it first. */
		if (*(unsigned long *)frame || HAVE_X86_OLD_RSP)
			out->reg[X86_RBP] = *(unsigned long *)frame;
	} else if (frame == full_frame - FRAME_BYTES ||
		   (HAVE_X86_OLD_RSP &&
		    frame == full_frame - FRAME_BYTES - 8)) {
		/*
		 * 3.10 completes its frame for signals, tracing and fork, and
		 * for the last two may push one word more.
		 */
		return;
	} else if (sp >= entry_sp() - FRAME_BYTES && bp < TASK_SIZE &&
		   IS_ENABLED(CONFIG_FRAME_POINTER) && bp) {
		/* No function has put its own frame in rbp. */
		out->reg[X86_RBP] = bp;
	} else {
		out->valid &= ~BIT(X86_RBP);
		/* On the way out, where a signal may have changed the pc. */
		if (HAVE_X86_OLD_RSP && frame)
			out->valid = 0;
	}
	recover_old_rsp(out);
}

static bool recover(struct pt_regs *regs, struct ehprof_regs *out)
{
	struct pt_regs *user = task_pt_regs(current);

	if (HAVE_X86_OLD_RSP)
		out->valid &= ~CALLEE_SAVED;
	if (regs && user_mode(regs))
		return true;

	if (regs && on_task_stack(regs->sp) && regs->sp >= entry_sp()) {
		if (recover_on_fast_path(regs, out))
			return true;
		/* pt_regs may still hold the pc of an earlier entry. */
		if (HAVE_X86_OLD_RSP || regs->sp > entry_sp())
			return false;
	}
	if ((long)user->orig_ax < 0)
		return true;
	if (test_thread_flag(TIF_IA32)) {
		out->valid = BIT(X86_RSP) | VFORK_RETURN_32;
		return true;
	}
	if (regs)
		recover_in_syscall(regs->sp, regs->bp, out);
	else
		recover_in_syscall(0, interrupted_frame(), out);
	return true;
}

bool ehprof_x86_recover_regs(struct pt_regs *regs, struct ehprof_regs *out)
{
	unsigned int i;

	if (!recover(regs, out))
		return false;
	/* An unsaved slot holds an old word of the kernel's stack. */
	for (i = 0; i < 16; i++)
		if (!(out->valid & BIT(i)))
			out->reg[i] = 0;
	return true;
}
#endif
