// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the function of a frame's bytecode, which does not point to it. */
#include "runtimes/v8/v8_bytecode.h"

#include "util/clock.h"

#define POSITIONS_GAP_NS (250 * NS_PER_MS)

uint64_t v8_bytecode_in(struct v8_objects *objects, uint64_t data)
{
	const struct v8_layout *at = objects->at;

	if (v8_type(objects, data) == at->interpreter_data_type)
		data = v8_field(objects, data, at->interpreter_data_bytecode);
	return v8_as(objects, data, at->bytecode_type);
}

static bool runs(struct v8_objects *objects, uint64_t shared, uint64_t bytecode)
{
	const struct v8_layout *at = objects->at;
	uint64_t data = v8_field(objects, shared, at->shared_data);

	if (v8_type(objects, data) == at->code_type)
		data = v8_field(objects, data, at->code_data);
	return bytecode && v8_bytecode_in(objects, data) == bytecode &&
	       v8_as(objects, shared, at->shared_type);
}

bool v8_bytecode_is_of(struct v8_objects *objects, uint64_t bytecode,
		       uint64_t closure)
{
	return runs(objects,
		    v8_field(objects, closure, objects->at->closure_shared),
		    bytecode);
}

/*
 * A closure is often young, and then something else soon lies in its place. Whatever
 * that is, it was made after the sample, so it points to no function that was dead.
 */
static uint64_t find_shared(struct v8_objects *objects, uint64_t bytecode,
			    const struct v8_witness *witness)
{
	const struct v8_layout *at = objects->at;
	uint64_t shared =
		v8_field(objects, witness->closure, at->closure_shared);

	if (runs(objects, shared, bytecode))
		return shared;
	shared = v8_field(objects, witness->feedback, at->feedback_shared);
	return runs(objects, shared, bytecode) ? shared : 0;
}

static void read_positions(struct v8_heap *heap, uint64_t object,
			   struct v8_bytecode *bytecode, uint64_t time_ns)
{
	struct v8_objects *objects = heap->objects;
	AUTO_BUF struct buf table = { 0 };

	bytecode->positions_ns = heap->batch_ns;
	if (!v8_read_bytes(objects,
			   v8_field(objects, object,
				    objects->at->bytecode_positions),
			   &table))
		return;
	if (!v8_tables_positions(&table, &bytecode->positions) ||
	    !v8_heap_is_unchanged(heap, time_ns))
		vec_free(&bytecode->positions);
	heap->bytes += bytecode->positions.capacity * sizeof(struct v8_row);
}

static struct v8_bytecode *read_bytecode(struct v8_heap *heap, uint64_t object,
					 const struct v8_witness *witness)
{
	struct v8_bytecode *bytecode = map_get(&heap->bytecodes, object);
	uint64_t shared = find_shared(heap->objects, object, witness);
	const struct v8_function *function = v8_function_read(heap, shared);

	if (!function)
		return NULL;
	if (!bytecode) {
		bytecode = xcalloc(1, sizeof(*bytecode));
		map_put(&heap->bytecodes, object, bytecode);
		heap->bytes += sizeof(*bytecode) + V8_RECORD_OVERHEAD;
	}
	if (bytecode->function != function) {
		vec_free(&bytecode->positions);
		*bytecode = (struct v8_bytecode){ .function = function };
	}
	return v8_proof_renew(heap, &bytecode->proof, witness, true) ?
		       bytecode :
		       NULL;
}

const struct v8_bytecode *v8_bytecode_find(struct v8_heap *heap,
					   uint64_t object,
					   const struct v8_witness *witness)
{
	struct v8_bytecode *bytecode = map_get(&heap->bytecodes, object);

	if (!bytecode || !v8_proof_holds(heap, &bytecode->proof, witness))
		bytecode = read_bytecode(heap, object, witness);
	if (bytecode && !bytecode->positions.count && !v8_heap_is_full(heap) &&
	    heap->batch_ns - bytecode->positions_ns > POSITIONS_GAP_NS)
		read_positions(heap, object, bytecode, witness->time_ns);
	return bytecode;
}

void v8_bytecodes_forget(struct v8_heap *heap)
{
	map_for_each(slot, &heap->bytecodes) {
		vec_free(&((struct v8_bytecode *)slot->pointer)->positions);
		free(slot->pointer);
	}
	map_free(&heap->bytecodes);
}
