/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds to a record what the reader needs to finish an unwind. */
#ifndef EHPROF_SAMPLE_STACK_COPY_H
#define EHPROF_SAMPLE_STACK_COPY_H

#include "sample/record_builder.h"

/* Page faults are disabled. @locked says whether the mmap lock is held. */
void ehprof_stack_copy_add(struct ehprof_cpu_state *cpu,
			   struct ehprof_record_builder *builder, bool locked);

#endif
