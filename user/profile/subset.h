/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Copies some samples to another profile, with only the entries that they use. */
#ifndef EHPROF_PROFILE_SUBSET_H
#define EHPROF_PROFILE_SUBSET_H

#include "profile/profile.h"

#define MARKER_TOO_DEEP "[truncated: too deep for the server]"

struct subset {
	const struct profile *from;
	/*
	 * Set this to add to a profile that has entries. Else the subset makes and
	 * owns one, which is only for reading: its locations are not indexed.
	 */
	struct profile *to;
	bool merges; /* @to was given */
	uint32_t max_depth; /* 0 for any */
	bool name_all; /* gives every location a function */
	/* From an index in @from to that in @to, or 0 until it is copied. */
	uint32_t *strings, *mappings, *functions, *locations;
	/* Of the entry that was copied last. */
	VEC(uint32_t) stack;
	VEC(struct profile_label) labels;
	VEC(struct profile_line) lines;
};

#define AUTO_SUBSET CLEANUP(subset_free)

/* @from must be set. A new profile gets the same types and times. */
void subset_start(struct subset *subset);
void subset_free(struct subset *subset);

uint32_t subset_string(struct subset *subset, uint32_t string);
uint32_t subset_mapping(struct subset *subset, uint32_t index);
/* Sets the subset's stack to that of @sample. A deep one loses its root end. */
void subset_stack(struct subset *subset, uint32_t sample);
/* Likewise for its labels, but not those whose keys, in @from, are in @omit. */
void subset_labels(struct subset *subset, uint32_t sample, const uint32_t *omit,
		   size_t nr_omit);
/* Does both, and adds the sample with its own values. */
void subset_sample(struct subset *subset, uint32_t sample, const uint32_t *omit,
		   size_t nr_omit);

#endif
