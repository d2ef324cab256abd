/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The names of one process's generated code, and the formats that give them. */
#ifndef EHPROF_RUNTIMES_JIT_NAMES_H
#define EHPROF_RUNTIMES_JIT_NAMES_H

#include <stdbool.h>
#include <stdint.h>

#include "util/buf.h"

#define JIT_MAX_NAME 1024
#define JIT_MAX_NAMES_BYTES (32u << 20)

/* Any thread may call these. */
struct jit_names;

struct jit_names *jit_names_new(void);
void jit_names_free(struct jit_names *names);
/*
 * Replaces all code that overlaps the range, which is left without a name if
 * @length is 0 or the table is full.
 */
void jit_names_add(struct jit_names *names, uint64_t start, uint64_t size,
		   const char *name, size_t length);
/* Adds the name to @out. */
bool jit_names_find(struct jit_names *names, uint64_t address, struct buf *out);
bool jit_names_overflowed(struct jit_names *names);

/* Where a parser is in its file. All zero is the start. */
struct jit_position {
	uint64_t offset;
	bool in_long_line, broken;
};

/* A parser needs this many bytes at once, unless the file ends sooner. */
#define JIT_BLOCK_BYTES (64 << 10)

/*
 * Each is given the bytes at the offset, and moves it past the whole entries
 * among them. That may be beyond the bytes, and beyond the file's end.
 */
void perf_map_parse(struct jit_names *names, struct jit_position *position,
		    const char *bytes, size_t size);
void jitdump_parse(struct jit_names *names, struct jit_position *position,
		   const char *bytes, size_t size);

#endif
