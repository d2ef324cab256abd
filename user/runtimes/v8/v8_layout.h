/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What one binary says of its V8, completed from a table for each version. */
#ifndef EHPROF_RUNTIMES_V8_V8_LAYOUT_H
#define EHPROF_RUNTIMES_V8_V8_LAYOUT_H

#include "runtimes/walker_ops.h"

#define V8_NONE INT32_MIN
#define V8_MAX_BYTECODES 256
#define V8_OPERAND_SCALES 3
#define V8_BLOCK_BYTES 4096
#define V8_MAX_BLOCKS 896

struct v8_layout {
#define ROW(name, ...) int32_t name;
#include "runtimes/v8/v8_layout.def"
#undef ROW
	/* The builtins, counted from the DSO's anchor. */
	int64_t builtins_start;
	uint32_t builtins_size;
	/*
	 * On x86-64, the first place in each block of them that no branch crosses, in
	 * units of V8_ALIGNMENT and plus 1. It is 0 if there is none.
	 */
	uint8_t cuts[V8_MAX_BLOCKS];
	/* All zero if the binary has no symbol for them. */
	uint8_t bytecode_sizes[V8_OPERAND_SCALES][V8_MAX_BYTECODES];
};

/* The walker's detect(), which leaves a struct v8_layout in @out->data. */
bool v8_layout_detect(struct elf_file *elf, struct walker_dso *out,
		      const char **hint);

#endif
