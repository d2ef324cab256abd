/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an object's surveys have found, packed small enough to keep. */
#ifndef EHPROF_CFI_DERIVE_DERIVED_CACHE_H
#define EHPROF_CFI_DERIVE_DERIVED_CACHE_H

#include "cfi/derive/range_analysis.h"

/* One survey's range. */
struct area {
	uint32_t start, end;
	uint32_t first_function; /* the one that reaches in from below */
	uint32_t first_step, nr_steps;
};

/* A rule that holds up to the next step. */
struct step {
	uint16_t offset; /* from the area's start */
	uint16_t starts_function : 1;
	uint16_t rule : 15; /* counts from 1; 0 is outside any function */
};

/* All zero is empty. */
struct results {
	VEC(struct area) areas; /* in order, and apart */
	VEC(struct step) steps;
	struct frame_set rules;
};

void results_free(struct results *results);
size_t results_bytes(const struct results *results);

/* The area that holds @address, or NULL. Lent until the next is added. */
const struct area *results_find(const struct results *results,
				uint32_t address);
/* Runs the survey, or with no @program notes that there is nothing to find. */
const struct area *results_add(struct results *results,
			       const struct program *program,
			       const struct survey_request *request);
/* Reports the spans of @area that overlap @start to @end. */
void results_report(const struct results *results, const struct area *area,
		    uint32_t start, uint32_t end, span_fn *report,
		    void *context);

#endif
