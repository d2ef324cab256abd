// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The user registers in a system call of 3.10 and of RHEL 7.
 *
 * The entry code keeps the user's rsp in a per-CPU variable, and pt_regs still has
 * that of an earlier entry. Tracing, signals, fork and exec first copy it into
 * pt_regs, and may then change it there. So which of the two is true depends on
 * the place in the entry code, whose parts lie in this order:
 *
 *   system_call    Turns interrupts on and pushes pt_regs. 3.10 stops at r11;
 *                  RHEL, since Spectre, pushes all of it and clears rbp.
 *   (the pc has been stored)
 *                  The plain call, its return, and both with auditing.
 *   tracesys       From here on, pt_regs has the true rsp.
 *
 * No header tells these places or which kind of frame it is, so the code is
 * searched for two instructions. If they are not found, such stacks are cut.
 */
#include "arch/x86.h"

#if HAVE_X86_OLD_RSP
#include <asm/msr.h>
#include <linux/compat.h>

#define RED_ZONE 128
#define SEARCH_BYTES 2048
/* The rest of the entry code: ret_from_fork before, and the stubs of fork and exec after. */
#define BYTES_BEFORE 512
#define BYTES_AFTER 2048

/* It is written before the device exists, and never again. */
static struct {
	unsigned long start, pc_stored, tracesys;
	bool pushes_all;
} entry;

/* The end of the first @code at or after @from, or 0. */
static unsigned long __init find_code(unsigned long from, const u8 *code,
				      size_t size)
{
	unsigned long at;
	u8 bytes[16];

	for (at = from; from && at - from < SEARCH_BYTES; at++) {
		if (probe_kernel_read(bytes, (void *)at, size))
			break;
		if (!memcmp(bytes, code, size))
			return at + size;
	}
	return 0;
}

void __init ehprof_arch_load(void)
{
	/* mov %rcx, RIP(%rsp), with each kind of frame. */
	static const u8 short_pc[] = { 0x48, 0x89, 0x4c, 0x24, 0x50 };
	static const u8 full_pc[] = { 0x48, 0x89, 0x8c, 0x24, 0x80, 0, 0, 0 };
	/* movq $__USER_DS, SS(%rsp), which follows each copy of rsp to a full frame. */
	static const u8 copied[] = { 0x48, 0xc7, 0x84, 0x24,	 0xa0,
				     0,	   0,	 0,    __USER_DS };
	unsigned long start, full, stored, from;

	rdmsrl(MSR_LSTAR, start);
	stored = find_code(start, short_pc, sizeof(short_pc));
	full = find_code(start, full_pc, sizeof(full_pc));
	entry.pushes_all = full && (!stored || full < stored);
	entry.pc_stored = entry.pushes_all ? full : stored;
	from = entry.pc_stored;
	/* The plain return makes such a copy too, as it jumps off to a signal. */
	if (entry.pushes_all)
		from = find_code(from, copied, sizeof(copied));
	entry.tracesys = find_code(from, copied, sizeof(copied));
	if (entry.tracesys)
		entry.start = start;
}

static bool is_plain_path(unsigned long address)
{
	return address - entry.start < entry.tracesys - entry.start;
}

/*
 * A tracer can replace a return address with that of its own trampoline, which
 * does not tell whether pt_regs has the true rsp.
 */
static bool is_entry_code(unsigned long address)
{
	return entry.start && address >= entry.start - BYTES_BEFORE &&
	       address < entry.tracesys + BYTES_AFTER;
}

/*
 * The per-CPU variable is not exported, but compat_alloc_user_space() gives its
 * low half, less the red zone and a length, rounded down to 16. Two lengths give
 * an aligned value exactly. The high half comes from the nearer of two earlier
 * values: that of the last interrupt or fault, and that of the last switch.
 */
static void use_old_rsp(struct ehprof_regs *out)
{
#ifdef CONFIG_COMPAT
	u32 low = (unsigned long)compat_alloc_user_space(0);
	bool odd_word = (unsigned long)compat_alloc_user_space(8) == low;
	unsigned long switched = current->thread.usersp;
	long from_entry, from_switch;

	low += RED_ZONE + (odd_word ? 8 : 0);
	from_entry = (s32)(low - (u32)out->reg[X86_RSP]);
	from_switch = (s32)(low - (u32)switched);
	if (abs(from_switch) < abs(from_entry))
		out->reg[X86_RSP] = switched + from_switch;
	else
		out->reg[X86_RSP] += from_entry;
	out->valid |= BIT(X86_RSP);
#endif
}

bool ehprof_x86_recover_in_entry(const struct ehprof_x86_place *at,
				 struct ehprof_regs *out)
{
	if (!is_plain_path(at->ip))
		return false;
	if (at->ip < entry.pc_stored)
		out->pc = at->cx;
	/* Entry code that clears rbp has saved it first. */
	if (at->bp || !entry.pushes_all)
		out->reg[X86_RBP] = at->bp;
	out->valid = BIT(X86_RBP);
	use_old_rsp(out);
	return true;
}

/* The address in the entry code to which the task will return, or 0. */
static unsigned long entry_return_address(const struct ehprof_x86_place *at)
{
	struct pt_regs *user = task_pt_regs(at->task);
	unsigned long *call_sp = entry.pushes_all ? &user->r15 : &user->r11;

	if (at->frame)
		return ((unsigned long *)at->frame)[1];
	/* With no frame to go by, only a plain call is sure to have left it here. */
	if (at->sp && at->sp < (unsigned long)call_sp &&
	    is_plain_path(call_sp[-1]))
		return call_sp[-1];
	return 0;
}

void ehprof_x86_recover_in_syscall(const struct ehprof_x86_place *at,
				   struct ehprof_regs *out)
{
	unsigned long caller = entry_return_address(at);
	unsigned long user = (unsigned long)task_pt_regs(at->task);
	bool is_plain = is_plain_path(caller);

	out->valid = 0;
	/* Entry code may push one word before its call; a deeper frame is not its. */
	if (!is_entry_code(caller) ||
	    (at->frame && at->frame < user - X86_FRAME_BYTES - sizeof(long)))
		return;
	out->valid = X86_VFORK_RETURN;
	if (is_plain && at->task == current)
		use_old_rsp(out);
	else
		out->valid |= BIT(X86_RSP);
	if (is_plain && at->task != current)
		out->reg[X86_RSP] = at->task->thread.usersp;

	if (at->frame ? at->frame + X86_FRAME_BYTES <= user :
			entry.pushes_all) {
		out->valid |= X86_CALLEE_SAVED;
	} else if (at->frame) {
		out->reg[X86_RBP] = *(unsigned long *)at->frame;
		out->valid |= BIT(X86_RBP);
	} else if (at->sp >= user && at->bp < TASK_SIZE) {
		/* No function has put its own frame in rbp. */
		out->reg[X86_RBP] = at->bp;
		out->valid |= IS_ENABLED(CONFIG_FRAME_POINTER) << X86_RBP;
	}
}
#endif
