/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads the result of an analysis out of its graph, in the order of addresses. */
#ifndef EHPROF_CFI_DERIVE_RANGE_SPANS_H
#define EHPROF_CFI_DERIVE_RANGE_SPANS_H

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

#endif
