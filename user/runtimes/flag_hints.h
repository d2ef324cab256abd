/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The runtimes that generate code, and the interpreters that cannot be read. */
#ifndef EHPROF_RUNTIMES_FLAG_HINTS_H
#define EHPROF_RUNTIMES_FLAG_HINTS_H

#include "runtimes/runtime_ops.h"

/* NULL if @obj holds no JIT runtime. */
const struct runtime_ops *engine_find(struct elf_file *obj);

/* Fills in @loop and returns advice, if @obj holds such an interpreter. */
const char *unsupported_interpreter_find(struct elf_file *obj,
					 struct code_ranges *loop);

#endif
