/* SPDX-License-Identifier: GPL-2.0-or-later */
/* DWARF's numbers for the registers of x86-64 and i386. */
#ifndef EHPROF_ARCH_X86_REGISTERS_H
#define EHPROF_ARCH_X86_REGISTERS_H

/* clang-format off */
enum { RAX, RDX, RCX, RBX, RSI, RDI, RBP, RSP,
       R8, R9, R10, R11, R12, R13, R14, R15, RIP };
enum { EAX, ECX, EDX, EBX, ESP, EBP, ESI, EDI, EIP };
/* clang-format on */

#define X86_64_CALLEE_SAVED 0xf008 /* rbx, and r12 to r15; rbp is apart */

#endif
