/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows an interpreter's frames from outside, for a thread that is not running. */
#ifndef EHPROF_RUNTIMES_INTERP_READER_H
#define EHPROF_RUNTIMES_INTERP_READER_H

#include "ehprof/records.h"
#include "ehprof/unwind/unwinder.h"
#include "runtimes/runtimes.h"
#include "util/map.h"

struct mapped_interpreter {
	struct ehprof_interp_layout layout;
	uint64_t anchor;
};

/* For one process. All zero, it finds no frames. */
struct interp_reader {
	/* Set by the owner. It returns how many bytes it has read. */
	size_t (*read)(void *context, uint64_t address, void *out, size_t size);
	void *context;

	uint64_t *words; /* of the last thread, as a sample has them */

	/* Private. */
	VEC(struct mapped_interpreter) interpreters;
	struct ehprof_unwinder unwinder;
	const struct ehprof_segment *stack;
	struct map blocks;
};

/* Finds the interpreters that are known by now among a process's @mappings. */
void interp_reader_init(struct interp_reader *reader, struct runtimes *runtimes,
			const struct ehprof_mapping *mappings, size_t count);
void interp_reader_free(struct interp_reader *reader);
/* Returns the number of words. @stack is the copy that the stack pointer is in. */
unsigned int interp_reader_follow(struct interp_reader *reader,
				  const struct ehprof_regs *regs,
				  uint64_t thread_pointer,
				  const struct ehprof_segment *stack);

#endif
