// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Registers and kernel stacks on MIPS32.
 *
 * A system call leaves s0 to s8 for the kernel's C functions to preserve, so only
 * an exact unwind finds them. The kernel's own unwinder restores no register,
 * and guesses if it has no kallsyms. This one needs no symbols: it follows the
 * code from the pc to the function's end, and does what that does to the stack.
 */
#include "arch/arch.h"

#include <asm/abi.h>
#include <asm/inst.h>

#define T1 9
#define S0 16
#define T9 25
#define SP 29
#define RA 31
#define CALLEE_SAVED 0x40ff0000
#define SAVED_BY_SYSCALL 0xb20000fd
#define CAUSE_SYSCALL (8 << CAUSEB_EXCCODE)

#define MAX_INSTRUCTIONS 4096
#define MAX_PATHS 32
#define SEEN_BITS 1024

enum outcome {
	GOES_ON,
	DEAD_END,
	RETURNED, /* the caller's pc is in ra */
	LEFT_EXCEPTION, /* sp is at the pt_regs that the code returns to */
};

struct walk {
	unsigned long
		reg[32]; /* from S0 up; ra is 0 once a call has changed it */
	bool reached_user;
	int budget;
	unsigned long good_page;

	/* For one function: what its prologue has yet to store, and where. */
	unsigned long slot[32], stored[32];
	/* Also its branches that were seen, and the ways that were not taken. */
	DECLARE_BITMAP(seen, SEEN_BITS);
	unsigned int nr_paths;
	struct path_start {
		unsigned long pc, sp, ra;
	} paths[MAX_PATHS];
};

/* Samples run with interrupts off here, since MIPS takes none from an NMI. */
static DEFINE_PER_CPU(struct walk, walks);

/* A word of the kernel's memory. A device or a hole reads as a break. */
static u32 load(struct walk *walk, unsigned long address)
{
	if ((address & (PAGE_MASK | 3)) != walk->good_page) {
		struct page *page = NULL;

		if (is_vmalloc_addr((void *)address))
			page = vmalloc_to_page((void *)address);
		else if (address >= PAGE_OFFSET &&
			 (void *)address < high_memory)
			page = virt_to_page((void *)address);
		if (address & 3 || !page || !pfn_valid(page_to_pfn(page)))
			return break_op;
		walk->good_page = address & PAGE_MASK;
	}
	return *(u32 *)address;
}

/*
 * Anything but a branch. Other writes to s0 to s8 can be ignored, since a
 * function that makes them loads those registers again before it returns.
 */
static enum outcome execute(struct walk *walk, union mips_instruction insn)
{
	unsigned int op = insn.i_format.opcode, func = insn.r_format.func;
	unsigned int rs = insn.i_format.rs, rt = insn.i_format.rt;
	unsigned int rd = insn.r_format.rd;
	unsigned long *reg = walk->reg;
	unsigned long address = reg[SP] + insn.i_format.simmediate;

	if (op == spec_op && func == break_op)
		return DEAD_END;
	if (op == spec_op && (func == addu_op || func == or_op) && !rt &&
	    (rs == SP || rd == SP)) {
		reg[rd] = reg[rs];
		return rs < S0 ? DEAD_END : GOES_ON;
	}
	if (rs != SP || rt < S0)
		return GOES_ON;
	/* Nothing is saved yet when a frame is made, or still when it is popped. */
	if (op == addiu_op && rt == SP) {
		reg[SP] = max(reg[SP], address);
		return RETURNED;
	}
	if (op == lw_op && rt == SP)
		return LEFT_EXCEPTION;
	if (op == lw_op) {
		reg[rt] = address == walk->slot[rt] ? walk->stored[rt] :
						      load(walk, address);
	} else if (op == sw_op && !walk->slot[rt]) {
		walk->slot[rt] = address;
		walk->stored[rt] = reg[rt];
	}
	return GOES_ON;
}

static bool is_call(union mips_instruction insn)
{
	unsigned int op = insn.i_format.opcode;

	return op == jal_op ||
	       (op == spec_op && insn.r_format.func == jalr_op) ||
	       (op == bcond_op && (insn.i_format.rt & ~3) == bltzal_op);
}

/* Goes through the instruction at @pc, and its delay slot if it has one. */
static enum outcome advance(struct walk *walk, unsigned long *pc)
{
	union mips_instruction insn = { .word = load(walk, *pc) };
	unsigned int op = insn.i_format.opcode, rs = insn.i_format.rs;
	bool is_jr = op == spec_op && insn.r_format.func == jr_op;
	bool is_branch = (op & ~0x13) == beq_op ||
			 (op == bcond_op && insn.i_format.rt <= bgezl_op);
	unsigned long slot = *pc += 4;
	enum outcome outcome;

	if (is_call(insn))
		walk->reg[RA] = 0;
	if (!is_branch && !is_jr && op != j_op)
		return execute(walk, insn);
	if (__test_and_set_bit(slot / 4 % SEEN_BITS, walk->seen))
		return DEAD_END;
	outcome = execute(walk,
			  (union mips_instruction){ .word = load(walk, slot) });
	if (outcome)
		return outcome;
	/* memset() jumps by t1 to somewhere in the stores that follow. */
	if (is_jr && rs == T1)
		return GOES_ON;
	/* A tail call goes through t9. Any other register is a switch's. */
	if (is_jr)
		return rs == RA || rs == T9 ? RETURNED : DEAD_END;
	*pc = is_branch ? slot + 4 * insn.i_format.simmediate :
			  (slot & 0xf0000000) | insn.j_format.target << 2;
	if (is_branch && (op != beq_op || rs != insn.i_format.rt) &&
	    walk->nr_paths < MAX_PATHS)
		walk->paths[walk->nr_paths++] =
			(struct path_start){ slot + 4, walk->reg[SP],
					     walk->reg[RA] };
	return GOES_ON;
}

/*
 * Searches for a way out of the function at @pc. A path that runs past a call
 * that never returns, and into the next function, has no return address.
 */
static enum outcome leave_function(struct walk *walk, unsigned long pc)
{
	memset(walk->slot, 0, sizeof(walk->slot));
	bitmap_zero(walk->seen, SEEN_BITS);
	walk->nr_paths = 0;
	while (walk->budget-- > 0) {
		enum outcome outcome = advance(walk, &pc);

		if (outcome == GOES_ON)
			continue;
		if (outcome == LEFT_EXCEPTION ||
		    (outcome == RETURNED && walk->reg[RA]))
			return outcome;
		if (!walk->nr_paths--)
			break;
		pc = walk->paths[walk->nr_paths].pc;
		walk->reg[SP] = walk->paths[walk->nr_paths].sp;
		walk->reg[RA] = walk->paths[walk->nr_paths].ra;
	}
	return DEAD_END;
}

/* Stores s0 to s8 and sp, and returns the pc. The caller's ra is in its frame. */
static __always_inline unsigned long own_registers(unsigned long *reg)
{
	unsigned long pc;

	reg[RA] = 0;
	asm volatile(".irp n, 16, 17, 18, 19, 20, 21, 22, 23, 29, 30\n"
		     "sw $\\n, \\n * 4(%1)\n"
		     ".endr\n"
		     "1: la %0, 1b"
		     : "=r"(pc)
		     : "r"(reg)
		     : "memory");
	return pc;
}

struct pt_regs *ehprof_arch_saved_regs(struct task_struct *task,
				       struct pt_regs *regs)
{
	memcpy(regs->regs + S0, &task->thread, 8 * sizeof(long)); /* s0 to s7 */
	regs->regs[SP] = task->thread.reg29;
	regs->regs[SP + 1] = task->thread.reg30;
	regs->cp0_epc = task->thread.reg31;
	return regs;
}

unsigned int ehprof_arch_kernel_stack(struct task_struct *task,
				      struct pt_regs *regs, u64 *frames,
				      unsigned int max)
{
	struct walk *walk = this_cpu_ptr(&walks);
	unsigned long *reg = walk->reg, pc, frame;
	unsigned int count = 0;
	enum outcome outcome = LEFT_EXCEPTION;

	walk->reached_user = false;
	if (regs)
		memcpy(reg, regs->regs, sizeof(walk->reg));
	walk->budget = MAX_INSTRUCTIONS;
	walk->good_page = ~0UL;
	for (pc = regs ? regs->cp0_epc : own_registers(reg); count < max;) {
		bool interrupted = outcome == LEFT_EXCEPTION;
		bool called = !interrupted &&
			      is_call((union mips_instruction){
				      .word = load(walk, pc - 8) });

		outcome = leave_function(walk, pc);
		/* Only the entry code hands out a label as a return address. */
		if (!interrupted && !called && outcome != LEFT_EXCEPTION)
			break;
		/* The reader names the byte before each frame but the first. */
		frames[count] = count && !called ? pc + 4 : pc;
		count++;
		frame = reg[SP];
		if (outcome == RETURNED) {
			pc = reg[RA];
			reg[RA] = 0;
			continue;
		}
		if (outcome == DEAD_END)
			break;
		walk->reached_user = (void *)frame == task_pt_regs(task);
		if (walk->reached_user)
			return count;
		reg[SP] =
			load(walk, frame + offsetof(struct pt_regs, regs[SP]));
		if (reg[SP] != frame + sizeof(*regs))
			break;
		pc = load(walk, frame + offsetof(struct pt_regs, cp0_epc));
	}
	if (count < max)
		frames[count++] = EHPROF_KERNEL_GAP;
	return count;
}

static bool is_signal_trampoline(struct task_struct *task,
				 unsigned long address)
{
	const struct mips_abi *abi = task->thread.abi;

	address -= (unsigned long)task->mm->context.vdso;
#if HAVE_MIPS_VDSO_IMAGE
	return address == abi->vdso->off_sigreturn ||
	       address == abi->vdso->off_rt_sigreturn;
#else
	return address == abi->signal_return_offset ||
	       address == abi->rt_signal_return_offset;
#endif
}

bool ehprof_arch_user_regs(struct task_struct *task, struct pt_regs *regs,
			   struct ehprof_regs *out)
{
	const struct pt_regs *user = task_pt_regs(task);
	const struct walk *walk = this_cpu_ptr(&walks);
	unsigned long pc = user->cp0_epc, ra = user->regs[RA];
	bool in_syscall = (user->cp0_cause & CAUSEF_EXCCODE) == CAUSE_SYSCALL;
	unsigned int i;

	/* The kernel keeps k0 and k1 for itself. */
	out->valid = in_syscall ? SAVED_BY_SYSCALL : ~0x0c000000U;
	for (i = 0; i < 32; i++)
		out->reg[i] = i && out->valid & BIT(i) ? user->regs[i] : 0;
	if (in_syscall && walk->reached_user) {
		out->valid |= CALLEE_SAVED;
		for (i = S0; i < RA; i++)
			if (CALLEE_SAVED & BIT(i))
				out->reg[i] = walk->reg[i];
	}
	/*
	 * sigreturn restores the pc first and ra last. In between, the registers
	 * are those of two frames. A handler that is about to start has its pc in t9.
	 */
	if (in_syscall && is_signal_trampoline(task, ra)) {
		if (pc - ra <= 8)
			pc = ra;
		else if (pc != user->regs[T9])
			return false;
	}
	/* In a delay slot this is the branch, which will run again. */
	out->pc = pc & ~1UL;
	out->pointer_mask = 0;
	out->isa = EHPROF_ISA_MIPS;
	out->flags = pc & 1 ? EHPROF_REGS_ISA_MODE : 0;
	return true;
}

u64 ehprof_arch_thread_pointer(struct task_struct *task, enum ehprof_isa isa)
{
	return task_thread_info(task)->tp_value;
}
