/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tries a guess at the frame at one address. The only step that a walk cannot
 * be sure of is the one past a call, so each fault is first blamed on a call.
 */
#ifndef EHPROF_CFI_DERIVE_FUNCTION_ANALYSIS_H
#define EHPROF_CFI_DERIVE_FUNCTION_ANALYSIS_H

#include "cfi/derive/dataflow.h"

#define MAX_CUTS 64

struct trace {
	struct walk walk, probe;
	struct frame frame;
	node_id cuts[MAX_CUTS];
	unsigned int nr_cuts;
	bool has_doubtful_cut;
	unsigned int faults; /* a bit for each kind that no call explains */
	VEC(uint32_t) callees; /* of accepted traces; the caller empties it */
};

void trace_init(struct trace *trace, struct graph *graph, uint32_t limit);
void trace_free(struct trace *trace);

/* Each run is followed by trace_accept() or trace_reject(). */
void trace_run(struct trace *trace, uint32_t address,
	       const struct frame *frame);
/* Gives the code to @owner, or to a new function if that is 0. */
void trace_accept(struct trace *trace, function_id owner);
void trace_reject(struct trace *trace);

static inline bool trace_has(const struct trace *trace, enum fault_kind kind)
{
	return trace->faults & 1u << kind;
}

#endif
