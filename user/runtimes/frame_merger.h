/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Merges what the runtimes know into a native stack. */
#ifndef EHPROF_RUNTIMES_FRAME_MERGER_H
#define EHPROF_RUNTIMES_FRAME_MERGER_H

#include "profile/profile.h"
#include "runtimes/runtime_table.h"

/* As runtimes_expand(). */
size_t frame_merger_run(struct runtime_table *table,
			struct runtime_stack *stack, bool has_jit_code,
			struct profile *profile, uint32_t *locations);

#endif
