/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What dataflow.c, which moves along a path, shares with dataflow_branches.c. */
#ifndef EHPROF_CFI_DERIVE_DATAFLOW_PATH_H
#define EHPROF_CFI_DERIVE_DATAFLOW_PATH_H

#include "cfi/derive/dataflow.h"

/* A path that is being followed. */
struct cursor {
	struct walk *walk;
	const struct machine *machine;
	struct path path; /* its frame may be out of date */
	struct frame frame;
	struct constants constants;
	node_id node;
	struct insn insn;
	uint8_t compared; /* the register last compared with the stack pointer */
	bool popped; /* it has just taken a frame down */

	/* ARM: the frame if the last few instructions' condition holds. */
	struct frame shadow;
	uint8_t shadow_condition;
	uint8_t it_state;
};

static inline struct mark *walk_mark(const struct walk *walk, node_id id)
{
	return &graph_node(walk->graph, id)
			->marks[walk->probe ? LAYER_TRACE : LAYER_PROBE];
}

void path_fault(const struct cursor *at, enum fault_kind kind, bool prompt);
/* Notes that the path ends well. */
void path_prove(const struct cursor *at, bool sloppy);
/* Queues the path that goes on at @address. */
void path_fork(const struct cursor *at, uint32_t address,
	       const struct frame *frame);

/*
 * Follows the instruction to wherever it sends control, in the @frame that it
 * leaves. Returns whether the next instruction is among those places.
 */
bool path_transfer(struct cursor *at, struct frame *frame,
		   const struct constants *before);

#endif
