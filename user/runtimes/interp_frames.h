/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The functions of one interpreted process. */
#ifndef EHPROF_RUNTIMES_INTERP_FRAMES_H
#define EHPROF_RUNTIMES_INTERP_FRAMES_H

#include "runtimes/name_budget.h"
#include "runtimes/runtime_ops.h"
#include "util/map.h"
#include "util/vec.h"

/* The key of the frame whose first word is @stack->interp[@word]. */
struct code_key interp_frames_key(const struct runtime_stack *stack,
				  size_t word);

#define RELOADED_BITS 1024

/* All zero is empty. The caller's lock guards @wanted, the budget's the rest. */
struct interp_frames {
	struct name_holder holder;
	struct map known;
	VEC(struct code_key) wanted;
	uint64_t swept_ns;
	/* By a hash of name and file: the functions whose lines have changed in place. */
	uint8_t reloaded[RELOADED_BITS / 8];
	bool has_reloaded;
};

void interp_frames_free(struct interp_frames *frames);
/* Adds to @wanted those in @stack that have not been read, or not lately. */
void interp_frames_want(struct interp_frames *frames,
			const struct runtime_stack *stack);
/* Adds all that samples have shown since the last call. */
void interp_frames_want_again(struct interp_frames *frames);
/* Answers for a key taken from @wanted. Takes @code; NULL if unreadable. */
void interp_frames_put(struct interp_frames *frames, const struct code_key *key,
		       struct interp_code *code);
/* NULL if it has not been read. Lent while the budget's lock is held. */
const struct interp_code *interp_frames_find(struct interp_frames *frames,
					     const struct code_key *key);

/* NULL unless @memory still holds that very code object. It may block. */
struct interp_code *
interp_frames_read_code(const struct interpreter *interpreter,
			const struct remote_memory *memory,
			const struct code_key *key);
void interp_code_free(struct interp_code *code);

#endif
