/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sampled blocks that are in use, with their stacks. The recorder's lock guards it. */
#ifndef EHPROF_RECORDER_HEAP_HEAP_BLOCKS_H
#define EHPROF_RECORDER_HEAP_HEAP_BLOCKS_H

#include "backend/record_check.h"
#include "util/map.h"
#include "util/vec.h"

struct heap_block {
	uint64_t id;
	uint64_t size, time_ns;
	uint32_t count; /* of the blocks that it stands for */
	bool is_live;
	bool is_new; /* it was allocated during the recording */
	/* Until it is unwound: the library's own frames. */
	uint32_t hooks_size;
	uint64_t first_hook;
	struct block_stack *stack; /* NULL until then */
};

typedef void sample_fn(void *context, const struct ehprof_sample *sample);

/* All but the first three are zero at first. */
struct heap_blocks {
	size_t max_bytes;
	/* Has a stack's names found, and kept for one more interval. */
	sample_fn *meet;
	void *context;

	struct map blocks, stacks;
	struct map programs; /* by pid, the exec_id of the latest */
	size_t bytes;
	uint64_t refused; /* for want of memory */
	VEC(uint64_t) scratch;
};

void heap_blocks_free(struct heap_blocks *self);
/* Its sample follows, with the block's id for a weight. */
void heap_blocks_add(struct heap_blocks *self, const struct heap_block *block);
/* A block only shrinks, and a @size of 0 ends it. */
void heap_blocks_resize(struct heap_blocks *self, uint64_t id, uint64_t size);
/* What earlier programs of @pid held is no longer in use. */
void heap_blocks_note_program(struct heap_blocks *self, uint32_t pid,
			      uint32_t exec_id);
/*
 * Takes note of a block's unwound sample. If that is of an allocation during the
 * recording, it gives the sample to count, which lasts until the next call.
 */
const struct ehprof_sample *
heap_blocks_keep(struct heap_blocks *self, const struct ehprof_sample *sample);
void heap_blocks_meet_stacks(struct heap_blocks *self);
/* Gives a sample for each block in use, oldest first. */
void heap_blocks_list(struct heap_blocks *self, sample_fn *each, void *context);

#endif
