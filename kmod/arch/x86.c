// SPDX-License-Identifier: GPL-2.0-or-later
/* Registers and kernel stacks on x86, for 64- and 32-bit tasks. */
#include "arch/x86.h"

#include <asm/desc.h>
#if HAVE_X86_UNWIND_START
#include <asm/unwind.h>
#else
#include <asm/stacktrace.h>
#endif

#if HAVE_X86_FSBASE
#define SAVED_TLS fsbase
#else
#define SAVED_TLS fs
#endif

static void copy_regs(const struct pt_regs *user, struct ehprof_regs *out)
{
	out->reg[X86_RAX] = user->ax;
	out->reg[X86_RDX] = user->dx;
	out->reg[X86_RCX] = user->cx;
	out->reg[X86_RBX] = user->bx;
	out->reg[X86_RSI] = user->si;
	out->reg[X86_RDI] = user->di;
	out->reg[X86_RBP] = user->bp;
	out->reg[X86_RSP] = user->sp;
#ifdef CONFIG_X86_64
	out->reg[8] = user->r8;
	out->reg[9] = user->r9;
	out->reg[10] = user->r10;
	out->reg[11] = user->r11;
	out->reg[12] = user->r12;
	out->reg[13] = user->r13;
	out->reg[14] = user->r14;
	out->reg[15] = user->r15;
#endif
	out->pc = user->ip;
	out->pointer_mask = 0;
	out->valid = 0xffff;
	out->isa = EHPROF_ISA_X86_64;
	out->flags = 0;
}

/* The 32-bit ABI numbers the same registers in another order. */
static void renumber_32(struct ehprof_regs *out)
{
	static const u8 source[] = { X86_RAX, X86_RCX, X86_RDX, X86_RBX,
				     X86_RSP, X86_RBP, X86_RSI, X86_RDI };
	u32 values[ARRAY_SIZE(source)], valid = 0;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(source); i++) {
		values[i] = out->reg[source[i]];
		valid |= (out->valid >> source[i] & 1) << i;
	}
	for (i = 0; i < ARRAY_SIZE(source); i++)
		out->reg[i] = values[i];
	out->valid = valid;
	out->isa = EHPROF_ISA_X86_32;
}

bool ehprof_arch_user_regs(struct task_struct *task, struct pt_regs *regs,
			   struct ehprof_regs *out)
{
	struct pt_regs *user = task_pt_regs(task);

	/* An NMI or a debug trap keeps them on a stack of its own. */
	if (regs && user_mode(regs))
		user = regs;
	copy_regs(user, out);
	if ((long)user->orig_ax >= 0)
		out->reg[X86_RAX] = user->orig_ax;
#ifdef CONFIG_X86_32
	/* Before 4.6, int $0x80 saves the registers with interrupts on. */
	if (!HAVE_X86_FULL_ENTRY_FRAME && regs && user != regs &&
	    (unsigned long)user - kernel_stack_pointer(regs) > THREAD_SIZE &&
	    ((long)user->orig_ax >= 0 || !in_serving_softirq()))
		out->valid = BIT(X86_RSP);
	renumber_32(out);
	return !v8086_mode(user);
#else
#if !HAVE_X86_FULL_ENTRY_FRAME
	if (!ehprof_x86_recover_regs(task, regs, out))
		return false;
	if (user != regs && !test_tsk_thread_flag(task, TIF_IA32))
		return true;
#endif
	if (user->cs == __USER32_CS)
		renumber_32(out);
	return true;
#endif
}

struct trace {
	u64 *frames;
	unsigned int count, max;
};

#if HAVE_X86_UNWIND_START
static void add_callers(struct task_struct *task, struct pt_regs *regs,
			struct trace *trace)
{
	struct unwind_state state;
	unsigned long address;

	for (unwind_start(&state, task, regs, NULL);
	     !unwind_done(&state) && trace->count < trace->max;
	     unwind_next_frame(&state)) {
		address = unwind_get_return_address(&state);
		if (!address)
			break;
		trace->frames[trace->count++] = address;
	}
}
#else
static int enter_stack(void *data, char *name)
{
	return 0;
}

/* Before 4.6, the callback's type has no result, and the walk goes on. */
static int add_caller(void *data, unsigned long address, int reliable)
{
	struct trace *trace = data;

	if (trace->count < trace->max)
		trace->frames[trace->count++] = address;
	return trace->count == trace->max;
}

static void add_callers(struct task_struct *task, struct pt_regs *regs,
			struct trace *trace)
{
	static const struct stacktrace_ops ops = {
		.stack = enter_stack,
		.address = (void *)add_caller,
		.walk_stack = print_context_stack_bp,
	};

	dump_trace(task, regs, NULL, 0, &ops, trace);
}
#endif

unsigned int ehprof_arch_kernel_stack(struct task_struct *task,
				      struct pt_regs *regs, u64 *frames,
				      unsigned int max)
{
	struct trace trace = { frames, 0, max };

	if (regs && max)
		frames[trace.count++] = regs->ip;
	if (EHPROF_HAS_KERNEL_STACKS)
		add_callers(task, regs, &trace);
	return trace.count;
}

u64 ehprof_arch_thread_pointer(struct task_struct *task, enum ehprof_isa isa)
{
	u32 low, high;

	/* The C library takes the first free segment, before any other code can. */
	if (isa != EHPROF_ISA_X86_64)
		return get_desc_base(task->thread.tls_array);
#ifdef CONFIG_X86_64
	if (task != current)
		return task->thread.SAVED_TLS;
#endif
	/* The task's own copy can be stale, and every helper has been renamed. */
	asm volatile("rdmsr" : "=a"(low), "=d"(high) : "c"(MSR_FS_BASE));
	return (u64)high << 32 | low;
}
