/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the two x86-64 files share. */
#ifndef EHPROF_ARCH_X86_H
#define EHPROF_ARCH_X86_H

#include "arch/arch.h"

#ifndef CONFIG_X86_64
#error "ehprof needs a 64-bit kernel on x86; it profiles 32-bit programs there"
#endif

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
bool ehprof_x86_recover_regs(struct pt_regs *regs, struct ehprof_regs *out);

#endif
