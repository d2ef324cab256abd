/* SPDX-License-Identifier: GPL-2.0-or-later */
/* JavaScript functions and their scripts. A heap owns them, and keeps one of each. */
#ifndef EHPROF_RUNTIMES_V8_V8_FUNCTIONS_H
#define EHPROF_RUNTIMES_V8_V8_FUNCTIONS_H

#include "runtimes/v8/v8_heap.h"

/* What a table's slot and malloc add to each record. */
#define V8_RECORD_OVERHEAD 64

struct v8_function;

/*
 * Reads the SharedFunctionInfo @shared. The same function always gives the same
 * result, wherever it lies. NULL if it has no script, or cannot be read.
 */
const struct v8_function *v8_function_read(struct v8_heap *heap,
					   uint64_t shared);
/* @character is a place in its script. If that is -1, the line is its first. */
struct source_frame v8_function_describe(const struct v8_function *function,
					 int32_t character);
void v8_functions_forget(struct v8_heap *heap);

#endif
