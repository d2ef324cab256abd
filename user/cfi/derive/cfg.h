/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The instructions that one survey has decoded, and the frames found at them. */
#ifndef EHPROF_CFI_DERIVE_CFG_H
#define EHPROF_CFI_DERIVE_CFG_H

#include "cfi/derive/frame_state.h"
#include "cfi/derive/entry_points.h"

/* Each counts from 1, and 0 is none. Their width bounds a survey's memory. */
typedef uint16_t node_id;
typedef uint16_t frame_id;
typedef uint16_t function_id;

/* What calling an address leads to. */
enum verdict {
	VERDICT_NONE,
	VERDICT_RETURNS,
	VERDICT_NEVER_RETURNS,
	VERDICT_UNSURE,
	VERDICT_NO_FUNCTION,
};

/* A probe of a callee runs in the middle of a trace, so each has its marks. */
enum layer {
	LAYER_TRACE,
	LAYER_PROBE,
	NR_LAYERS
};

struct mark {
	frame_id frame; /* before the instruction */
	node_id last_call; /* on the path that came here first */
	bool cut; /* a call that is taken not to return */
	bool returns; /* a call on a path that ends well */
};

struct node {
	uint32_t address;
	struct insn insn;
	struct mark marks[NR_LAYERS];
	function_id owner; /* once a trace through it has been accepted */
	uint8_t verdict;
	bool is_entry;
	bool needs_alignment; /* of the stack, when called */
};

#define MAX_SWITCHES 3

/* The places from which a function may reach code by no direct branch. */
struct function {
	node_id switches[MAX_SWITCHES]; /* indirect jumps within a frame */
	node_id call; /* one with no arguments on the stack */
	bool proven;
};

/* An object, as a survey reads it. */
struct program {
	const struct machine *machine;
	struct code *code;
	struct landmarks *landmarks;
};

struct graph {
	const struct program *program;
	VEC(struct node) nodes;
	node_id *index; /* of the nodes, by address */
	size_t index_size;
	struct frame_set frames;
	VEC(struct function) functions;
	struct map data; /* the halfwords of literal pools and tables */
	/* For each byte of the range, whether an owned instruction starts there. */
	uint8_t *owned;
	uint32_t start, size;
	long budget; /* steps; at 0 or below no result can be trusted */
};

/* Nodes may lie anywhere, but only those from @start to @end are listed. */
void graph_init(struct graph *graph, const struct program *program,
		uint32_t start, uint32_t end);
void graph_free(struct graph *graph);

/* 0 if nothing has asked for @address yet. */
node_id graph_find(const struct graph *graph, uint32_t address);
/* Decodes if need be, so pointers to nodes go stale. Node 0 is invalid code. */
node_id graph_get(struct graph *graph, uint32_t address);
/* Pointers to frames go stale. Frame 0 gives no rule. */
frame_id graph_intern(struct graph *graph, const struct frame *frame);
/* The frame that the instruction leaves behind, in the accepted traces. */
struct frame graph_frame_after(const struct graph *graph, node_id id);

void graph_give(struct graph *graph, node_id id, function_id owner);
/* The owned instruction whose bytes start at @address, or 0. */
node_id graph_owned_at(const struct graph *graph, uint32_t address);
/* The first owned instruction at or above @address, or 0. */
node_id graph_next_owned(const struct graph *graph, uint32_t address);

void graph_add_data(struct graph *graph, uint32_t start, uint32_t size);
bool graph_is_data(const struct graph *graph, uint32_t address);

static inline struct node *graph_node(const struct graph *graph, node_id id)
{
	return &graph->nodes.items[id];
}

static inline const struct frame *graph_frame(const struct graph *graph,
					      frame_id id)
{
	return &graph->frames.frames.items[id];
}

#endif
