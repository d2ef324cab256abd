/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Copies part of a profile into a new one that holds only what it uses. The copy
 * is for reading: its functions and locations are not indexed.
 */
#ifndef EHPROF_PROFILE_SUBSET_H
#define EHPROF_PROFILE_SUBSET_H

#include "profile/profile.h"

struct subset {
	const struct profile *from;
	struct profile *to; /* owned, unless taken */
	uint32_t max_depth; /* 0 for any */
	bool name_all; /* gives every location a function */
	/* From an index in @from to that in @to, or 0 until it is copied. */
	uint32_t *strings, *mappings, *functions, *locations;
	VEC(uint32_t) stack;
};

#define AUTO_SUBSET CLEANUP(subset_free)

/* Gives @subset, whose @from is set, a profile with the same types and times. */
void subset_start(struct subset *subset);
void subset_free(struct subset *subset);

uint32_t subset_string(struct subset *subset, uint32_t string);
/* Sets the subset's stack to that of @sample. A deep one loses its root end. */
void subset_stack(struct subset *subset, uint32_t sample);
/* Copies @sample without the labels whose keys, in @from, are in @omit. */
void subset_sample(struct subset *subset, uint32_t sample, const uint32_t *omit,
		   size_t nr_omit);

#endif
