/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bytecode that an interpreted or a baseline frame points to. */
#ifndef EHPROF_RUNTIMES_V8_V8_BYTECODE_H
#define EHPROF_RUNTIMES_V8_V8_BYTECODE_H

#include "runtimes/v8/v8_functions.h"
#include "runtimes/v8/v8_tables.h"

struct v8_bytecode {
	struct v8_proof proof;
	const struct v8_function *function;
	/* V8 makes this table only for a stack trace or for the optimizer. */
	v8_rows positions;
	uint64_t positions_ns; /* when it was last looked for */
};

/* The bytecode in @data, which may be that itself, or have it for an interpreter. */
uint64_t v8_bytecode_in(struct v8_objects *objects, uint64_t data);
/* Whether the function of @closure runs @bytecode. */
bool v8_bytecode_is_of(struct v8_objects *objects, uint64_t bytecode,
		       uint64_t closure);
/* NULL unless it is known what @object was at the sample. The heap owns it. */
const struct v8_bytecode *v8_bytecode_find(struct v8_heap *heap,
					   uint64_t object,
					   const struct v8_witness *witness);
void v8_bytecodes_forget(struct v8_heap *heap);

#endif
