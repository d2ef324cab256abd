/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Where jumps, calls and returns lead, and what they prove about a frame. */
#ifndef EHPROF_CFI_DERIVE_DATAFLOW_BRANCHES_H
#define EHPROF_CFI_DERIVE_DATAFLOW_BRANCHES_H

#include "cfi/derive/dataflow_state.h"

/*
 * Follows the instruction to wherever it sends control, in the @frame that it
 * leaves. Returns whether the next instruction is among those places.
 */
bool dataflow_branch(struct cursor *at, struct frame *frame,
		     const struct constants *before);

#endif
