/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the functions in a range of code, and the frame at each instruction. */
#ifndef EHPROF_CFI_DERIVE_RANGE_ANALYSIS_H
#define EHPROF_CFI_DERIVE_RANGE_ANALYSIS_H

#include "cfi/derive/cfg.h"

/* Instructions that share a frame. Nothing is known between two spans. */
struct span {
	uint32_t start, end;
	uint32_t function; /* where it, or this part of it, starts */
	struct frame frame;
};

typedef void span_fn(void *context, const struct span *span);

/* Reports the accepted frames from @start to @end. The scan starts at @from. */
void range_spans_report(struct cfg *cfg, uint32_t from, uint32_t start,
			uint32_t end, span_fn *report, void *context);

/* The most that one analysis should be asked for. Small machines take less. */
#define RANGE_BYTES ((sizeof(long) == 4 ? 8u : 32u) << 10)
/* How far before its range an analysis looks for the start of a function. */
#define RANGE_REACH (96u << 10)

struct range_request {
	uint32_t start, end;
	/* Where the code without tables begins; at most @start. */
	uint32_t floor;
	uint32_t process_entry; /* or 0 */
	/* More places where functions are likely to start, of unknown mode. */
	const uint32_t *hints;
	size_t nr_hints;
};

/* Reports spans in order. The result depends on nothing but the arguments. */
void range_analysis_run(const struct program *program,
			const struct range_request *request, span_fn *report,
			void *context);

#endif
