/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The functions of one interpreted process. */
#ifndef EHPROF_RUNTIMES_INTERP_FRAMES_H
#define EHPROF_RUNTIMES_INTERP_FRAMES_H

#include "runtimes/runtime_ops.h"
#include "runtimes/name_budget.h"
#include "runtimes/runtimes.h"
#include "util/map.h"

/* A code object as samples name it. The fingerprint tells tenants apart. */
struct code_key {
	uint64_t address;
	uint32_t fingerprint, object;
};

/* The key of the frame whose first word is @stack->script[@word]. */
struct code_key code_key_at(const struct runtime_stack *stack, size_t word);

/* All zero is empty. The caller's lock guards @wanted, the budget's the rest. */
struct functions {
	struct name_holder holder;
	struct map known;
	VEC(struct code_key) wanted;
	uint64_t swept_ns;
};

void functions_free(struct functions *functions);
/* Adds to @wanted those in @stack that have not been read. */
void functions_want(struct functions *functions,
		    const struct runtime_stack *stack);
/* Answers for a key taken from @wanted. Takes @code; NULL if unreadable. */
void functions_put(struct functions *functions, const struct code_key *key,
		   struct script_code *code);
/* NULL if it has not been read. Lent while the budget's lock is held. */
const struct script_code *functions_find(const struct functions *functions,
					 const struct code_key *key);

/* NULL unless @memory still holds that very code object. It may block. */
struct script_code *interpreter_read(const struct interpreter *interpreter,
				     int memory, const struct code_key *key);
void script_code_free(struct script_code *code);

#endif
