/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Stretches of a binary that are known to lie in one function. A sample can stop at
 * any instruction, so new leaf addresses keep coming for hours. One that lies between
 * two of the same function is named like them, and costs no file and no memory.
 */
#ifndef EHPROF_RECORDER_FUNCTION_SPANS_H
#define EHPROF_RECORDER_FUNCTION_SPANS_H

#include "cfi/unwind_tables.h"
#include "profile/profile.h"

struct function_span {
	uint64_t first, last; /* offsets, as in a frame */
	uint64_t function_offset;
	uint64_t used_ns;
	const char *name, *system_name; /* NULL if it has none */
	enum rule_origin origin;
};

/* In order, and none overlaps another. All zero is empty. */
typedef VEC(struct function_span) function_spans_t;

/* The span that holds @offset, until the next change, or NULL. */
struct function_span *function_spans_find(const function_spans_t *spans,
					  uint64_t offset);
/* Learns from a leaf that has been symbolized. The names must outlive @spans. */
void function_spans_learn(function_spans_t *spans, uint64_t offset,
			  const struct address_info *info,
			  const struct source_frame *frames, size_t nr_frames,
			  uint64_t used_ns);

#endif
