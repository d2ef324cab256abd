/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The machine code that V8 has compiled into its heap. */
#ifndef EHPROF_RUNTIMES_V8_V8_CODE_H
#define EHPROF_RUNTIMES_V8_V8_CODE_H

#include "runtimes/v8/v8_bytecode.h"

enum v8_code_kind {
	V8_CODE_BASELINE,
	V8_CODE_MAGLEV,
	V8_CODE_TURBOFAN,
	/* A regular expression's, or a function's own copy of the interpreter's entry. */
	V8_CODE_OTHER
};

/* What tells one piece of code from any other that has been at its address. */
struct v8_code_identity {
	uint64_t start, object;
	uint64_t data; /* bytecode for baseline code, or data for the deoptimizer */
	const struct v8_function *function; /* of optimized code */
	uint32_t size;
	int32_t serial; /* of optimized code */
	uint32_t kind, zero;
};

struct v8_inlining {
	const struct v8_function *function;
	struct v8_position call;
};

struct v8_code {
	struct v8_code_identity id;
	struct v8_proof proof;
	bool has_tables;
	v8_rows rows, exits;
	VEC(struct v8_inlining) inlinings;
	struct map places; /* see v8_places.h */
};

/* Whether @address is in none of the heap's pages, like a builtin or WebAssembly. */
bool v8_code_is_foreign(struct v8_heap *heap, uint64_t address);
/*
 * NULL unless it is known what code was at @address at the sample. The heap owns it.
 * For baseline code, @witness->closure may be that of any frame that runs it.
 */
struct v8_code *v8_code_find(struct v8_heap *heap, uint64_t address,
			     const struct v8_witness *witness);
/*
 * Fills @out, which has room for WALK_MAX_INLINED, with the functions at @pc, innermost
 * first. Returns their number, which is 0 if they are not known.
 */
size_t v8_code_describe(struct v8_heap *heap, struct v8_code *code, uint64_t pc,
			bool is_caller, const struct v8_witness *witness,
			struct source_frame *out);
void v8_codes_forget(struct v8_heap *heap);

#endif
