// SPDX-License-Identifier: GPL-2.0-or-later
/* Kernel stacks from the generic interface, which starts at its own caller. */
#include <linux/stacktrace.h>

#include "arch/arch.h"

/* Room for the interrupt's own frames as well. */
#define MAX_ENTRIES 80

static unsigned int save_stack(unsigned long *entries)
{
#ifndef CONFIG_STACKTRACE
	return 0;
#elif HAVE_STACK_TRACE_SAVE
	return stack_trace_save(entries, MAX_ENTRIES, 0);
#else
	struct stack_trace trace = { .entries = entries,
				     .max_entries = MAX_ENTRIES };

	save_stack_trace(&trace);
	return trace.nr_entries;
#endif
}

unsigned int ehprof_saved_kernel_stack(struct pt_regs *regs, u64 *frames,
				       unsigned int max)
{
	unsigned long entries[MAX_ENTRIES];
	unsigned int total = save_stack(entries), i = 0, count = 0;

	if (regs && max) {
		frames[count++] = instruction_pointer(regs);
		while (i < total && entries[i++] != instruction_pointer(regs))
			;
	}
	/* Old kernels end the list with ULONG_MAX, or with a user address. */
	while (i < total && count < max && entries[i] != ULONG_MAX &&
	       entries[i] >= TASK_SIZE)
		frames[count++] = entries[i++];
	return count;
}
