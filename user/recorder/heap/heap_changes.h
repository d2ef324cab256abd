/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What has changed in processes' heaps, on its way to the drain thread. */
#ifndef EHPROF_RECORDER_HEAP_HEAP_CHANGES_H
#define EHPROF_RECORDER_HEAP_HEAP_CHANGES_H

#include "ehprof/heap_region.h"
#include "recorder/heap/heap_blocks.h"
#include "util/buf.h"

/* Changes lie one after another in a buffer. */
struct heap_change {
	uint32_t size; /* with what follows; a multiple of 8 */
	enum {
		HEAP_BLOCK_ADDED, /* a struct added_block */
		HEAP_BLOCK_RESIZED, /* to @value bytes, or to none */
		HEAP_PROGRAM_FOUND, /* @id is the pid, and @value the exec_id */
	} kind;
	uint64_t id, value;
};

/* Followed by its mappings, and by its struct heap_record. */
struct added_block {
	struct heap_change change;
	struct heap_block block;
	struct ehprof_sample sample;
	uint64_t pointer_mask;
	uint32_t isa, nr_mappings;
};

void heap_changes_add(struct buf *changes, int kind, uint64_t id,
		      uint64_t value);
void heap_changes_add_block(struct buf *changes, const struct added_block *head,
			    const struct ehprof_mapping *mappings,
			    const struct buf *record);
/* The size of the sample that it gives, or 0. */
size_t heap_change_sample_bytes(const struct heap_change *change);
/* Tells @blocks, and gives @handle a new block's sample. */
void heap_change_apply(const struct heap_change *change,
		       struct heap_blocks *blocks, struct buf *scratch,
		       record_fn *handle, void *context);

#endif
