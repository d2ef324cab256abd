/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where each version of CPython keeps what a profiler needs. */
#ifndef EHPROF_RUNTIMES_PYTHON_PYTHON_H
#define EHPROF_RUNTIMES_PYTHON_PYTHON_H

#include "runtimes/runtime_ops.h"

#define PYTHON_VERSION(major, minor) (100 * (major) + (minor))

/* The kinds of entry. From 3.12 a call of the loop starts with a frame of its own. */
enum {
	PYTHON_FUNCTION,
	PYTHON_LOOP_ENTRY
};

struct python_offsets {
#define ROW(name, ...) uint8_t name;
#include "runtimes/python/python_offsets.def"
#undef ROW
};

/* Returns false if that version or that instruction set is unknown. */
bool python_choose_offsets(unsigned int version, enum ehprof_isa isa,
			   struct interpreter *out);

/* What a binary says of the CPython in it. Each is 0 if it is unknown. */
struct python_binary {
	unsigned int version; /* also 0 for a build with a layout of its own */
	/* Addresses. Before 3.7, the first is that of the list of interpreters. */
	uint64_t runtime, loop;
	bool lacks_symbols;
};

/*
 * Whether @elf holds a CPython. If @binary->loop is known, the first part of
 * @loop starts there. @tables may be NULL.
 */
bool python_examine(struct elf_file *elf, struct unwind_tables *tables,
		    struct python_binary *binary, struct code_ranges *loop);

bool python_read_code(const struct interpreter *interpreter,
		      const struct remote_memory *memory,
		      const struct code_key *key, struct interp_code *code);
/* 0 if unknown. */
uint32_t python_line_at(const struct interpreter *interpreter,
			const struct interp_code *code, uint64_t address,
			uint32_t position);

/* As struct runtime_ops' arrange(). */
bool python_arrange(struct interp_stack *stack);

#endif
