/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Native code that changes stacks in a way that hides frames. */
#ifndef EHPROF_RUNTIMES_STACK_SWITCHES_H
#define EHPROF_RUNTIMES_STACK_SWITCHES_H

#include "runtimes/code_ranges.h"

struct stack_switches {
	/* The unwind rule of this code leads past its direct caller. */
	struct code_ranges skips_caller;
	/* A coroutine has its parent's C frames, but not its interpreted ones. */
	bool starts_interp_stacks;
};

/* Returns whether @elf has any. */
bool stack_switches_find(struct elf_file *elf, struct stack_switches *out);

#endif
