/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Chooses how much of the stack each sample copies. A large copy fills the rings
 * and wakes the reader more often, but a short one costs frames. So the size starts
 * as large as the rings allow, shrinks on good evidence, and grows at the first cut.
 */
#ifndef EHPROF_RECORDER_PERF_COPY_SIZE_H
#define EHPROF_RECORDER_PERF_COPY_SIZE_H

#include <stdbool.h>
#include <stdint.h>

#define MAX_COPY_SIZES 3

struct copy_size {
	uint32_t sizes[MAX_COPY_SIZES]; /* ascending */
	unsigned int count, chosen;
	uint32_t fitted; /* samples since one was too deep for the next size down */
	uint32_t patience; /* how many of those it takes to shrink */
};

/* Plans at most @count sizes, up to @largest, and starts within @affordable if it can. */
void copy_size_init(struct copy_size *self, unsigned int count,
		    uint32_t largest, uint32_t affordable);
/*
 * Counts a sample that has @bytes of stack. If the result is not 0, the sample is to
 * be unwound once more with just so many, as a probe.
 */
uint32_t copy_size_count(struct copy_size *self, uint32_t bytes);
/* A probe, or else a real sample, has run out of stack. */
void copy_size_fell_short(struct copy_size *self, bool is_probe);
/* A ring was more than half full, so that samples are lost or soon may be. */
void copy_size_ring_was_crowded(struct copy_size *self);

#endif
