/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tries a guess at the frame at one address. A pass cannot know whether a call
 * returns, so each contradiction is first blamed on a call that does not.
 */
#ifndef EHPROF_CFI_DERIVE_FUNCTION_ANALYSIS_H
#define EHPROF_CFI_DERIVE_FUNCTION_ANALYSIS_H

#include "cfi/derive/dataflow.h"

#define MAX_CUTS 64

struct function_analysis {
	struct dataflow pass, probe;
	struct frame frame;
	node_id cuts[MAX_CUTS];
	unsigned int nr_cuts;
	VEC(struct pop) pops; /* what unknown callees are assumed to pop */
	bool has_doubtful_cut;
	unsigned int
		contradictions; /* a bit for each kind that no call explains */
	VEC(uint32_t) callees; /* of accepted code; the caller empties it */
};

void function_analysis_init(struct function_analysis *analysis, struct cfg *cfg,
			    uint32_t limit);
void function_analysis_free(struct function_analysis *analysis);

/* The caller then accepts the result, or calls dataflow_undo() on the pass. */
void function_analysis_run(struct function_analysis *analysis, uint32_t address,
			   const struct frame *frame);
/* Gives the code to @owner, or to a new function if that is 0. */
void function_analysis_accept(struct function_analysis *analysis,
			      function_id owner);

static inline bool
function_analysis_has(const struct function_analysis *analysis,
		      enum contradiction_kind kind)
{
	return analysis->contradictions & 1u << kind;
}

#endif
