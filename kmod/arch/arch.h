/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What each architecture supplies. All of it takes no lock and runs in any context.
 * A @task is the current one, or one that is off its CPU and cannot die. A new architecture needs a file with the
 * functions below, a line in arch.mk, and a struct ehprof_isa_info.
 */
#ifndef EHPROF_ARCH_H
#define EHPROF_ARCH_H

#include "compat/compat.h"
#include "ehprof/records.h"
#include "ehprof/regs.h"

#if defined(CONFIG_X86)
/* Any other x86 unwinder guesses, from the words that it finds on the stack. */
#define EHPROF_HAS_KERNEL_STACKS \
	(IS_ENABLED(CONFIG_FRAME_POINTER) || IS_ENABLED(CONFIG_UNWINDER_ORC))
#elif defined(CONFIG_RISCV)
#define EHPROF_HAS_KERNEL_STACKS IS_ENABLED(CONFIG_FRAME_POINTER)
#elif defined(CONFIG_MIPS) || \
	(defined(CONFIG_ARM64) && !defined(FRAME_META_TYPE_PT_REGS))
/* From 6.13 an exception breaks the chain of frames that arm64.c can follow. */
#define EHPROF_HAS_KERNEL_STACKS 1
#else
#define EHPROF_HAS_KERNEL_STACKS \
	(IS_ENABLED(CONFIG_STACKTRACE) || HAVE_ARM_WALK_STACKFRAME)
#endif

/*
 * An irq_work on x86 is not told what it interrupted. On old kernels that can be
 * entry code that has yet to save the user registers.
 */
#if defined(CONFIG_X86) && !HAVE_X86_FULL_ENTRY_FRAME
#define EHPROF_USER_REGS_KEEP 0
#define ehprof_arch_irqs_were_off(regs) (!((regs)->flags & X86_EFLAGS_IF))
#else
#define EHPROF_USER_REGS_KEEP 1
#define ehprof_arch_irqs_were_off(regs) false /* nobody has to ask */
#endif

/* MIPS, and old or uniprocessor ARM and RISC-V, leave it for the next tick. */
static inline bool ehprof_arch_irq_work_is_prompt(void)
{
#if HAVE_IRQ_WORK_INTERRUPT && !defined(CONFIG_ARM) && !HAVE_ARM64_CROSS_CALL
	return arch_irq_work_has_interrupt();
#else
	return IS_ENABLED(CONFIG_X86_LOCAL_APIC) ||
	       (HAVE_IRQ_WORK_INTERRUPT && num_possible_cpus() > 1);
#endif
}

/*
 * Whether a kernel stack is that of a task that has just been switched to. A late
 * irq_work finds another. __schedule() is not exported, but lies before schedule().
 */
static inline bool ehprof_arch_is_resuming(const u64 *frames,
					   unsigned int count)
{
	unsigned int i;

	for (i = 0; i < min(count, 4U); i++)
		if ((unsigned long)frames[i] + 4096 - (unsigned long)schedule <
		    4096 + 512)
			return task_is_running(current); /* not blocking */
	return ehprof_arch_irq_work_is_prompt();
}

/*
 * Runs @reads, which may fault. On MIPS, an interrupted copy_from_user() can be
 * about to ask where its own fault was, and clears memory by the answer.
 */
#ifdef CONFIG_MIPS
#define ehprof_keep_fault_address(reads)                                      \
	do {                                                                  \
		unsigned long kept = READ_ONCE(current->thread.cp0_baduaddr); \
                                                                              \
		reads;                                                        \
		WRITE_ONCE(current->thread.cp0_baduaddr, kept);               \
	} while (0)
#else
#define ehprof_keep_fault_address(reads) (reads)
#endif

/* Learns what it needs of the kernel's entry code, as the module is loaded. */
#if HAVE_X86_OLD_RSP
void ehprof_arch_load(void);
#else
#define ehprof_arch_load() ((void)0)
#endif

/* The @regs to start from in a task that is off its CPU: @zeroed, filled in, or NULL. */
#ifdef CONFIG_X86
#define ehprof_arch_saved_regs(task, zeroed) ((void)(zeroed), NULL)
#else
struct pt_regs *ehprof_arch_saved_regs(struct task_struct *task,
				       struct pt_regs *zeroed);
#endif

/*
 * Fills in @out with the task's user registers, and marks as valid only those
 * that the kernel's entry code kept. @regs is the interrupted context, or NULL
 * for the caller's own. Returns false if not even the pc can be known. Unless
 * @regs is user code, ehprof_arch_kernel_stack() must have just run from it.
 */
bool ehprof_arch_user_regs(struct task_struct *task, struct pt_regs *regs,
			   struct ehprof_regs *out);

/*
 * Writes the kernel stack, leaf first, and returns its length. After the leaf
 * come return addresses. @regs is a kernel-mode context, or NULL to start at
 * the caller. The last frame may be EHPROF_KERNEL_GAP.
 */
unsigned int ehprof_arch_kernel_stack(struct task_struct *task,
				      struct pt_regs *regs, u64 *frames,
				      unsigned int max);

/* What user code of @isa finds its thread-local storage by, or 0. */
u64 ehprof_arch_thread_pointer(struct task_struct *task, enum ehprof_isa isa);

/* Whether @vma is code that the kernel supplies: the vDSO or a signal page. */
static inline bool ehprof_arch_is_vdso(const struct vm_area_struct *vma)
{
#ifdef CONFIG_X86
	if (vma->vm_start != (unsigned long)vma->vm_mm->context.vdso)
		return false;
#endif
	return ehprof_is_special_mapping(vma);
}

/* ehprof_arch_kernel_stack() where the kernel cannot start from registers. */
unsigned int ehprof_saved_kernel_stack(struct pt_regs *regs, u64 *frames,
				       unsigned int max);

#endif
