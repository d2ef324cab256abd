/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The control-flow graph of one range: its instructions, and their frames. */
#ifndef EHPROF_CFI_DERIVE_CFG_H
#define EHPROF_CFI_DERIVE_CFG_H

#include "cfi/derive/frame_state.h"
#include "cfi/derive/entry_points.h"

/* Each counts from 1, and 0 is none. Their width bounds the graph's memory. */
typedef uint16_t node_id;
typedef uint16_t frame_id;
typedef uint16_t function_id;

/* What calling an address leads to. */
enum callee_kind {
	CALLEE_NOT_PROBED,
	CALLEE_RETURNS,
	CALLEE_NEVER_RETURNS,
	CALLEE_UNSURE,
	CALLEE_IS_NO_FUNCTION,
};

/* A probe of a callee runs in the middle of a pass, so each has its own marks. */
enum layer {
	LAYER_MAIN,
	LAYER_PROBE,
	NR_LAYERS
};

struct mark {
	frame_id frame; /* before the instruction */
	node_id last_call; /* on the path that came here first */
	bool cut : 1; /* this call is assumed not to return */
	bool returns : 1; /* this call lies on a path that returns properly */
	uint8_t pops; /* the words that this call is assumed to pop */
};

#define POPS_UNKNOWN UINT8_MAX

struct node {
	uint32_t address;
	struct insn insn;
	struct mark marks[NR_LAYERS];
	function_id owner; /* once an analysis of it has been accepted */
	uint8_t callee_kind;
	uint8_t pops; /* in words, when called, once it @is_scanned */
	bool is_entry : 1;
	bool is_unproven : 1; /* its frame is borrowed from elsewhere in the function */
	bool needs_alignment : 1; /* of the stack, when called */
	bool may_be_label : 1; /* called, it uses a frame that it has not made */
	bool is_scanned : 1;
	bool is_counted : 1; /* a call, in the graph's @alignment_score */
};

#define MAX_SWITCHES 3

/* The places from which a function may reach code by no direct branch. */
struct function {
	node_id switches[MAX_SWITCHES]; /* indirect jumps within a frame */
	node_id call; /* one with no arguments on the stack */
	uint32_t saved; /* the registers that it saves anywhere */
	bool proven;
	bool is_outermost; /* whatever its frames say */
};

/* A binary, as the analysis reads it. */
struct program {
	const struct insn_decoder *arch;
	struct code_reader *code;
	struct entry_points *entry_points;
};

struct cfg {
	const struct program *program;
	VEC(struct node) nodes;
	size_t nr_owned;
	node_id *index; /* of the nodes, by address */
	size_t index_size;
	struct frame_set frames;
	VEC(struct function) functions;
	struct map data; /* the halfwords of literal pools and tables */
	/* For each byte of the range, whether an owned instruction starts there. */
	uint8_t *owned;
	uint32_t start, size;
	int alignment_score; /* see dataflow_pops.c */
	long budget; /* steps; at 0 or below no result can be trusted */
};

/* Nodes may lie anywhere, but only those from @start to @end are listed. */
void cfg_init(struct cfg *cfg, const struct program *program, uint32_t start,
	      uint32_t end);
void cfg_free(struct cfg *cfg);

/* 0 if nothing has asked for @address yet. */
node_id cfg_find(const struct cfg *cfg, uint32_t address);
/* Decodes if need be, so pointers to nodes go stale. Node 0 is invalid code. */
node_id cfg_get(struct cfg *cfg, uint32_t address);
/* Drops all but the first @nr_nodes nodes. The others must have no marks. */
void cfg_forget(struct cfg *cfg, size_t nr_nodes);
/* Pointers to frames go stale. Frame 0 gives no rule. */
frame_id cfg_intern(struct cfg *cfg, const struct frame *frame);
/* The frame that the instruction leaves behind, by the accepted analyses. */
struct frame cfg_frame_after(const struct cfg *cfg, node_id id);

void cfg_give(struct cfg *cfg, node_id id, function_id owner);
/* The owned instruction whose bytes start at @address, or 0. */
node_id cfg_owned_at(const struct cfg *cfg, uint32_t address);
/* The first owned instruction at or above @address, or 0. */
node_id cfg_next_owned(const struct cfg *cfg, uint32_t address);

void cfg_add_data(struct cfg *cfg, uint32_t start, uint32_t size);
bool cfg_is_data(const struct cfg *cfg, uint32_t address);

static inline struct node *cfg_node(const struct cfg *cfg, node_id id)
{
	return &cfg->nodes.items[id];
}

static inline frame_id cfg_frame_id(const struct cfg *cfg, node_id id)
{
	return cfg_node(cfg, id)->marks[LAYER_MAIN].frame;
}

static inline const struct frame *cfg_frame(const struct cfg *cfg, frame_id id)
{
	return &cfg->frames.frames.items[id];
}

#endif
