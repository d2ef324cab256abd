/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * save_caller_regs() stores its return address, and then the registers that a call
 * preserves, in the order of their DWARF numbers. For one file to include.
 */
#ifndef EHPROF_CALLER_REGS_H
#define EHPROF_CALLER_REGS_H

#define BITS(first, last) ((2U << (last)) - (1U << (first)))
#define REGS_CONVENTION

/* The instruction sets have the numbers of enum ehprof_isa. */
/* clang-format off */
#if defined(__x86_64__) && !defined(__ILP32__)
#define REGS_ISA 1
#define REGS_VALID (BITS(3, 3) | BITS(6, 7) | BITS(12, 15))
#define REGS_SP 3
#define REGS_CODE \
	"mov (%rsp), %rax; mov %rax, (%rdi); mov %rbx, 8(%rdi); mov %rbp, 16(%rdi)\n" \
	"lea 8(%rsp), %rax; mov %rax, 24(%rdi); mov %r12, 32(%rdi)\n" \
	"mov %r13, 40(%rdi); mov %r14, 48(%rdi); mov %r15, 56(%rdi); ret\n"
#elif defined(__i386__)
#define REGS_ISA 2
#define REGS_VALID BITS(3, 7)
#define REGS_SP 2
#undef REGS_CONVENTION
#define REGS_CONVENTION __attribute__((regparm(1)))
#define REGS_CODE \
	"mov (%esp), %ecx; mov %ecx, (%eax); mov %ebx, 4(%eax); lea 4(%esp), %ecx\n" \
	"mov %ecx, 8(%eax); mov %ebp, 12(%eax); mov %esi, 16(%eax)\n" \
	"mov %edi, 20(%eax); ret\n"
#elif defined(__aarch64__)
#define REGS_ISA 3
#define REGS_VALID (BITS(19, 29) | BITS(31, 31))
#define REGS_SP 12
#define REGS_CODE \
	"stp x30, x19, [x0]; stp x20, x21, [x0, 16]; stp x22, x23, [x0, 32]\n" \
	"stp x24, x25, [x0, 48]; stp x26, x27, [x0, 64]; stp x28, x29, [x0, 80]\n" \
	"mov x1, sp; str x1, [x0, 96]; ret\n"
#elif defined(__arm__)
#define REGS_ISA 4
#define REGS_VALID (BITS(4, 11) | BITS(13, 13))
#define REGS_SP 9
#define REGS_CODE \
	"str lr, [r0], #4; stmia r0!, {r4-r11}; mov r1, sp; str r1, [r0]; bx lr\n"
#elif defined(__mips__) && _MIPS_SIM == _ABIO32
#define REGS_ISA 5
#define REGS_VALID (BITS(16, 23) | BITS(29, 30))
#define REGS_SP 9
#define REGS_CODE \
	".set push; .set reorder\n" \
	"sw $31, 0($4); sw $16, 4($4); sw $17, 8($4); sw $18, 12($4); sw $19, 16($4)\n" \
	"sw $20, 20($4); sw $21, 24($4); sw $22, 28($4); sw $23, 32($4)\n" \
	"sw $29, 36($4); sw $30, 40($4); jr $31; .set pop\n"
#elif defined(__riscv) && __riscv_xlen == 64
#define REGS_ISA 6
#define REGS_VALID (BITS(2, 2) | BITS(8, 9) | BITS(18, 27))
#define REGS_SP 1
#define REGS_CODE \
	"sd ra, 0(a0); sd sp, 8(a0); sd s0, 16(a0); sd s1, 24(a0); sd s2, 32(a0)\n" \
	"sd s3, 40(a0); sd s4, 48(a0); sd s5, 56(a0); sd s6, 64(a0); sd s7, 72(a0)\n" \
	"sd s8, 80(a0); sd s9, 88(a0); sd s10, 96(a0); sd s11, 104(a0); ret\n"
#else
#error "the heap library does not know this instruction set"
#endif

#ifdef __thumb__
#define REGS_MODE ".thumb_func\n"
#else
#define REGS_MODE
#endif

__asm__(".pushsection .text; .balign 4\n"
	".globl save_caller_regs; .hidden save_caller_regs\n"
	".type save_caller_regs, %function\n" REGS_MODE
	"save_caller_regs:\n" REGS_CODE
	".size save_caller_regs, . - save_caller_regs; .popsection\n");
/* clang-format on */

__attribute__((visibility("hidden"))) REGS_CONVENTION void
save_caller_regs(unsigned long *regs);

/* The bits of a return address that hold a signature. */
static inline uint64_t signature_mask(void)
{
#ifdef __aarch64__
	register uint64_t link __asm__("x30") = (1ULL << 55) - 1;

	/* XPACLRI, which older CPUs take for a no-op. */
	__asm__("hint 7" : "+r"(link));
	return link ^ ((1ULL << 55) - 1);
#else
	return 0;
#endif
}

#endif
