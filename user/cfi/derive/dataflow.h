/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * One pass along every path from an address, given the frame there. It marks
 * the nodes with their frames, and gathers what speaks for and against them.
 */
#ifndef EHPROF_CFI_DERIVE_DATAFLOW_H
#define EHPROF_CFI_DERIVE_DATAFLOW_H

#include "cfi/derive/cfg.h"

enum fault_kind {
	FAULT_ODD, /* legal, but what the start of another function looks like */
	FAULT_INVALID, /* data, or an instruction that is not understood */
	FAULT_MISALIGNED, /* a call that surely breaks the convention */
	FAULT_LOST, /* the return address is nowhere */
	FAULT_UNBALANCED, /* it leaves with the stack pointer elsewhere */
	FAULT_CONFLICT, /* two paths bring frames that disagree */
};

struct fault {
	enum fault_kind kind;
	node_id call; /* the last on the path */
	node_id other_call; /* the last on the path that it conflicts with */
	bool prompt; /* a call before @call cannot be the cause */
	bool certain; /* nothing but padding lies between it and the call */
};

struct evidence {
	/* A path returns, or joins accepted code, with the right frame. */
	bool proven;
	bool leaves; /* by a jump that could be a tail call */
	bool switches; /* by an indirect jump within a frame */
	bool gave_up; /* on a path, for want of a CFA or of steps */
	bool calls; /* from a frame that is fit for it */
	bool imports; /* jumps through the GOT */
	bool misaligned; /* calls from one that is not */
	bool borrows; /* uses a register that only its caller has set */
	bool writes_above; /* the CFA, where only arguments lie */
	bool sloppy; /* a preserved register is not preserved */
};

/* A path that is yet to be followed. */
struct path {
	uint32_t address;
	frame_id frame;
	node_id last_call;
	uint16_t bound; /* the last constant compared with, plus one */
	bool after_call;
};

struct undo {
	node_id node;
	struct mark mark;
};

/* Data that an instruction reads, among the code. */
struct literal {
	uint32_t start, size;
};

struct walk {
	/* Set by the caller. */
	struct graph *graph;
	struct walk *probe; /* for callees; NULL if this is the probe */
	uint32_t limit; /* a jump that leaves no frame is not followed past it */
	bool is_guess; /* stop at a fault that only the first frame explains */
	bool poison; /* where paths disagree, forget the frame */

	/* The results. */
	struct evidence evidence;
	bool is_void; /* it stopped early, so its marks are not the whole truth */
	VEC(struct fault) faults;
	VEC(struct literal) literals;
	VEC(struct undo) undo;

	uint32_t start;
	bool has_called;
	VEC(struct path) branches, returns;
};

void walk_run(struct walk *walk, uint32_t address, const struct frame *frame);
/* The mark of a node, for writing. */
struct mark *walk_change(struct walk *walk, node_id id);
/* Puts back every mark that has changed. */
void walk_undo(struct walk *walk);
void walk_free(struct walk *walk);

#endif
