/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds the current task's user stack to a record. */
#ifndef EHPROF_SAMPLE_USER_STACK_H
#define EHPROF_SAMPLE_USER_STACK_H

#include "sample/record_builder.h"

#define EHPROF_STACK_BYTES (EHPROF_MAX_USER_FRAMES * sizeof(u64))

/* The CPU's unwinder has the registers, and the record has that much room. */
void ehprof_user_stack_add(struct ehprof_cpu_state *cpu,
			   struct ehprof_record_builder *builder);

#endif
