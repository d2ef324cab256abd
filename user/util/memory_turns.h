/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where memory is scarce, the jobs that need much of it for a moment take turns. */
#ifndef EHPROF_UTIL_MEMORY_TURNS_H
#define EHPROF_UTIL_MEMORY_TURNS_H

#include "util/memory.h"

/* Until this is called, nobody waits. It must come before any thread starts. */
void memory_turns_enable(void);
bool memory_turns_are_enabled(void);

uint64_t memory_turn_begin(void);
void memory_turn_end(const uint64_t *turn);

/* Has the turn for the rest of the scope. It does not nest, and may wait a while. */
#define IN_MEMORY_TURN() \
	CLEANUP(memory_turn_end) const uint64_t turn_ = memory_turn_begin()

#endif
