/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds out which runtimes a DSO holds. */
#ifndef EHPROF_RUNTIMES_RUNTIME_LIST_H
#define EHPROF_RUNTIMES_RUNTIME_LIST_H

#include "runtimes/runtime_ops.h"

/* Native code that changes stacks in a way that hides frames. */
struct stack_switches {
	/* The unwind rule of this code leads past its direct caller. */
	struct code_ranges skips_caller;
	/* A coroutine has its parent's C frames, but not its interpreted ones. */
	bool starts_interp_stacks;
};

/* Returns whether @elf has any. */
bool stack_switches_find(struct elf_file *elf, struct stack_switches *out);

struct runtime_dso {
	struct interpreter interpreter; /* if its loop has parts */
	const char *interp_hint; /* why its frames cannot be read */
	const struct runtime_ops *jit_runtime;
	struct stack_switches switches;
};

/* Returns false if there is none. @out must be all zero. */
bool runtime_list_detect(struct elf_file *elf, struct unwind_tables *tables,
			 struct runtime_dso *out);

#endif
