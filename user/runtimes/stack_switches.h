/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Native code that changes stacks in a way that hides frames. */
#ifndef EHPROF_RUNTIMES_STACK_SWITCHES_H
#define EHPROF_RUNTIMES_STACK_SWITCHES_H

#include "runtimes/runtime_ops.h"

struct stack_switches {
	/* The unwind rule of this code leads past its direct caller. */
	struct code_ranges skips_caller;
	/* Its coroutines run above their parent's C frames, but not its script's. */
	bool starts_interp_stacks;
};

/* Returns whether @obj has any. */
bool stack_switches_find(struct elf_file *obj, struct stack_switches *out);

#endif
