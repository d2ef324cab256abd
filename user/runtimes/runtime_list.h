/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds out which runtimes a DSO holds. */
#ifndef EHPROF_RUNTIMES_RUNTIME_LIST_H
#define EHPROF_RUNTIMES_RUNTIME_LIST_H

#include "runtimes/runtime_ops.h"
#include "runtimes/stack_switches.h"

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
