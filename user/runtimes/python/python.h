/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where each version of CPython keeps what a profiler needs. */
#ifndef EHPROF_RUNTIMES_PYTHON_PYTHON_H
#define EHPROF_RUNTIMES_PYTHON_PYTHON_H

#include "runtimes/runtime_ops.h"

/* Offsets in bytes, named after CPython's structures. */
struct python_layout {
	uint16_t minor, word;
	uint16_t runtime_interpreters, interpreter_next, interpreter_threads;
	uint16_t thread_id, thread_frame;
	int16_t cframe_frame; /* -1 if the thread points straight at a frame */
	uint16_t frame_previous, frame_code, frame_position;
	uint16_t frame_flags; /* 0 if each frame has its own call of the loop */
	uint16_t code_first_line, code_file, code_name, code_qualified_name;
	uint16_t code_lines, code_instructions;
	uint16_t ascii_size, compact_size;
};

/* NULL if that version or that instruction set is unknown. */
const struct python_layout *python_layout(unsigned int minor,
					  enum ehprof_isa isa);

/* What a binary says of the CPython in it. Each is 0 if it is unknown. */
struct python_binary {
	unsigned int minor; /* also 0 for a build with a layout of its own */
	uint64_t runtime, loop; /* addresses */
	bool lacks_symbols;
};

/*
 * Whether @elf holds a CPython. If @binary->loop is known, the first part of
 * @loop starts there. @tables may be NULL.
 */
bool python_examine(struct elf_file *elf, struct unwind_tables *tables,
		    struct python_binary *binary, struct code_ranges *loop);

bool python_read_code(const struct interpreter *interpreter,
		      const struct remote_memory *memory, uint64_t address,
		      struct interp_code *code);
uint32_t python_line_at(const struct interpreter *interpreter,
			const struct interp_code *code, uint64_t address,
			uint32_t position);

#endif
