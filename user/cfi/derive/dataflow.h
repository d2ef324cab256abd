/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One pass along every path from an address, given the frame there. It marks
 * the nodes with their frames, and gathers what speaks for and against them.
 */
#ifndef EHPROF_CFI_DERIVE_DATAFLOW_H
#define EHPROF_CFI_DERIVE_DATAFLOW_H

#include "cfi/derive/dataflow_state.h"

void dataflow_run(struct dataflow *pass, uint32_t address,
		  const struct frame *frame);
void dataflow_free(struct dataflow *pass);

#endif
