/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Tells whether what is read from a heap now was also there at a sample.
 *
 * Bytecode, machine code and the descriptions of functions are old objects. Only a full
 * collection moves or frees those, and the heap counts such collections. So an object
 * is taken for the one that a frame pointed to if one of these holds:
 *
 *   1. The count was the same before the sample and after the read. What has been read
 *      so stays true until the count changes, and costs no further read.
 *   2. The same was read there before the sample and after it, and the frame's closure
 *      still belongs to that function. This names frames during a collection.
 *   3. The sample is older than the first look at the heap, the closure belongs to the
 *      function, and the heap collects seldom compared with the time that has passed.
 */
#ifndef EHPROF_RUNTIMES_V8_V8_HEAP_H
#define EHPROF_RUNTIMES_V8_V8_HEAP_H

#include "runtimes/v8/v8_objects.h"
#include "util/map.h"

/* The heap of one thread, as each worker has its own. */
struct v8_heap {
	struct v8_objects *objects;
	pid_t tid;
	uint64_t address, count_address;

	/* An epoch is a time with no full collection. */
	uint64_t epoch; /* numbers them from 1 */
	uint64_t epoch_ns; /* it had begun by then; UINT64_MAX in a collection */
	uint32_t count;
	uint64_t calm_ns; /* rule 3 holds for samples from then on */
	uint64_t batch_ns, lives_ns; /* of the latest checks */

	/* What has been read, by the files that read it. */
	struct map scripts, functions, bytecodes, codes, code_at, foreign_pages;
	size_t bytes;
};

/* The most that is kept for a process. A heap that has this much reads nothing new. */
#define V8_MAX_BYTES (12u << 20)

static inline bool v8_heap_is_full(const struct v8_heap *heap)
{
	return heap->bytes > V8_MAX_BYTES;
}

/* The record of one object at one address. All zero is that of a new one. */
struct v8_proof {
	uint64_t epoch; /* in which rule 1 has held */
	uint64_t since_ns; /* from when it is known to have been there */
	uint64_t batch_ns, closure; /* for which rule 2 or 3 has held last */
};

/* One frame's view of a heap. */
struct v8_witness {
	uint64_t time_ns; /* of the sample */
	uint64_t closure;
	uint64_t feedback; /* its vector, if the frame may have one */
};

/* Sets the addresses to those of the heap that @object is in. */
bool v8_heap_locate(struct v8_heap *heap, uint64_t object);
/* The first and last address of the objects in the page that holds @address. */
bool v8_heap_find_page(struct v8_heap *heap, uint64_t address, uint64_t *start,
		       uint64_t *end);
/* Reads the count, once for each batch. False if that is no longer a heap. */
bool v8_heap_refresh(struct v8_heap *heap, uint64_t batch_ns);
/* Whether rule 1 holds for what has just been read. */
bool v8_heap_is_unchanged(struct v8_heap *heap, uint64_t time_ns);

/* Whether the object needs no reading for this frame. */
bool v8_proof_holds(const struct v8_heap *heap, const struct v8_proof *proof,
		    const struct v8_witness *witness);
/* Takes note that the object has just been read, and says whether it is the frame's. */
bool v8_proof_renew(struct v8_heap *heap, struct v8_proof *proof,
		    const struct v8_witness *witness, bool closure_agrees);

#endif
