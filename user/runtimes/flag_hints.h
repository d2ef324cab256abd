/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The runtimes that generate code, and the interpreters that cannot be read. */
#ifndef EHPROF_RUNTIMES_FLAG_HINTS_H
#define EHPROF_RUNTIMES_FLAG_HINTS_H

#include "runtimes/runtime_ops.h"

/* Whether each function that makes a call has set the frame pointer. */
enum engine_frames {
	ENGINE_SOMETIMES_FRAMED,
	ENGINE_ALWAYS_FRAMED,
	ENGINE_FRAMED_BY_JVM_OPTION
};

struct engine {
	const char *symbol, *file; /* either tells it */
	enum engine_frames frames;
	const char *hint; /* for code with no name */
	const char *gap_hint; /* for code with no frame pointer; may be NULL */
};

/* NULL if @obj holds no JIT runtime. */
const struct engine *engine_find(struct elf_file *obj);

/* Fills in @loop and returns advice, if @obj holds such an interpreter. */
const char *unsupported_interpreter_find(struct elf_file *obj,
					 struct code_ranges *loop);

#endif
