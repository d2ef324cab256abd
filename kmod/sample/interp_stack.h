/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Adds an interpreter's frames to a record. */
#ifndef EHPROF_SAMPLE_INTERP_STACK_H
#define EHPROF_SAMPLE_INTERP_STACK_H

#include "sample/record_builder.h"

/* Call it straight after an unwind that set @cpu->interpreter. */
void ehprof_interp_stack_add(struct ehprof_cpu_state *cpu,
			     struct ehprof_record_builder *builder);

#endif
