/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the x86-64 files share. */
#ifndef EHPROF_ARCH_X86_H
#define EHPROF_ARCH_X86_H

#include "arch/arch.h"

/* DWARF numbers; r8 to r15 follow. */
enum {
	X86_RAX,
	X86_RDX,
	X86_RCX,
	X86_RBX,
	X86_RSI,
	X86_RDI,
	X86_RBP,
	X86_RSP
};

/*
 * Corrects @out, a copy of pt_regs, on kernels whose entry code saves only part
 * of it. The rest is as for ehprof_arch_user_regs().
 */
bool ehprof_x86_recover_regs(struct task_struct *task, struct pt_regs *regs,
			     struct ehprof_regs *out);

/* Its parts, which x86_old_entry.c and x86_old_syscall.c share. */
#define X86_CALLEE_SAVED (BIT(X86_RBX) | BIT(X86_RBP) | 0xf000)
/* vfork keeps its return address in an argument's register, which is saved. */
#define X86_VFORK_RETURN BIT(X86_RDI)
/* A system call's number and first four arguments. */
#define X86_ARGUMENTS 0x433
/* A call and a push of rbp. */
#define X86_FRAME_BYTES 16

/* Where the kernel was interrupted. A field that is unknown is 0. */
struct ehprof_x86_place {
	struct task_struct *task;
	unsigned long ip, sp, bp, cx;
	/* The frame of the function that the entry code called, or 0. */
	unsigned long frame;
};

/* Returns false unless @at is on the way into or out of a plain system call. */
bool ehprof_x86_recover_in_entry(const struct ehprof_x86_place *at,
				 struct ehprof_regs *out);
/* For a 64-bit task in a function that a system call's entry code has called. */
void ehprof_x86_recover_in_syscall(const struct ehprof_x86_place *at,
				   struct ehprof_regs *out);

#endif
