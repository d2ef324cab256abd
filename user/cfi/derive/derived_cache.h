/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the analysis of a binary has found, packed small enough to keep. */
#ifndef EHPROF_CFI_DERIVE_DERIVED_CACHE_H
#define EHPROF_CFI_DERIVE_DERIVED_CACHE_H

#include "cfi/derive/packed_frames.h"
#include "cfi/derive/range_analysis.h"

struct analyzed_range {
	uint32_t start, end;
	uint32_t first_function; /* the one that reaches in from below */
	uint32_t first_step, nr_steps;
};

/* A rule that holds up to the next step. */
struct step {
	uint16_t offset; /* from the range's start */
	uint16_t starts_function : 1;
	uint16_t rule : 15; /* counts from 1; 0 is outside any function */
};

/* All zero is empty. */
struct derived_cache {
	VEC(struct analyzed_range) ranges; /* in order, and apart */
	VEC(struct step) steps;
	struct packed_frames rules;
};

void derived_cache_free(struct derived_cache *cache);
size_t derived_cache_bytes(const struct derived_cache *cache);

/* The range that holds @address, or NULL. Lent until the next is added. */
const struct analyzed_range *
derived_cache_find(const struct derived_cache *cache, uint32_t address);
/* Analyzes the range, or with no @program notes that it has nothing to find. */
const struct analyzed_range *
derived_cache_add(struct derived_cache *cache, const struct program *program,
		  const struct range_request *request);
/* Reports the spans of @range that overlap @start to @end. */
void derived_cache_report(const struct derived_cache *cache,
			  const struct analyzed_range *range, uint32_t start,
			  uint32_t end, span_fn *report, void *context);

#endif
