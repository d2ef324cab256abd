// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the code around a pc, and the functions that were inlined there. */
#include "runtimes/v8/v8_code.h"

#include "arch/pattern.h"

#define CODE_ALIGNMENT 32
#define SEARCH_BYTES 4096
#define MAX_CODE_BYTES (4 << 20)
#define MAX_SAFEPOINT_BYTES (1 << 20)
#define HINT_SHIFT 5
#define PAGE_SHIFT 18
#define MAX_INLININGS 4096

/* An inlining is a position and the index of a literal, with padding. */
#define INLINING_BYTES 16
/* The deoptimizer's data, counted from its inlinings. */
enum {
	DEOPT_EXITS_START = 1,
	DEOPT_NR_EAGER,
	DEOPT_NR_LAZY,
	DEOPT_ENTRIES
};
#define ENTRY_WORDS 3
#define EXIT_BYTES 4

bool v8_code_is_foreign(struct v8_heap *heap, uint64_t address)
{
	uint64_t start, end;

	if (map_get(&heap->code_at, address >> HINT_SHIFT))
		return false;
	/* The heap can take a page over, so the answer lasts for a batch. */
	if (map_get_number(&heap->foreign_pages, address >> PAGE_SHIFT) ==
	    (uintptr_t)(heap->batch_ns | 1))
		return true;
	if (v8_heap_find_page(heap, address, &start, &end))
		return false;
	if (!map_get_number(&heap->foreign_pages, address >> PAGE_SHIFT))
		heap->bytes += V8_RECORD_OVERHEAD;
	map_put_number(&heap->foreign_pages, address >> PAGE_SHIFT,
		       (uintptr_t)(heap->batch_ns | 1));
	return true;
}

/* The Code of the instructions at @start, or 0. @header has the words before them. */
static uint64_t code_of(struct v8_objects *objects, uint64_t start,
			const uint8_t *header)
{
	const struct v8_layout *at = objects->at;
	uint64_t code;

	if (!v8_is_object(load_u64(header)) ||
	    !v8_is_object(load_u64(header + V8_WORD)))
		return 0;
	if (at->header_code == V8_NONE)
		return v8_as(objects, start - (uint64_t)at->header_bytes + 1,
			     at->code_type);
	code = load_u64(header + V8_WORD);
	return v8_field(objects, code, at->code_start) == start ?
		       v8_as(objects, code, at->code_type) :
		       0;
}

/* Live code has overwritten whatever lay there, so the nearest header is its own. */
static bool find_header(struct v8_heap *heap, uint64_t address,
			struct v8_code_identity *id)
{
	uint64_t header_bytes = (uint64_t)heap->objects->at->header_bytes;
	uint64_t header = (address & -(uint64_t)CODE_ALIGNMENT) - header_bytes;
	uint64_t floor, end;
	uint8_t bytes[SEARCH_BYTES + 2 * V8_WORD];

	if (!v8_heap_find_page(heap, address, &floor, &end))
		return false;
	while (header >= floor && address - header < MAX_CODE_BYTES) {
		uint64_t low = header - MIN(header - floor, SEARCH_BYTES);

		if (!v8_read(heap->objects, low, bytes,
			     (size_t)(header - low) + 2 * V8_WORD))
			return false;
		for (; header >= low && header; header -= CODE_ALIGNMENT) {
			id->start = header + header_bytes;
			id->object = code_of(heap->objects, id->start,
					     bytes + (header - low));
			if (id->object)
				return true;
		}
	}
	return false;
}

/* Optimized code that can never deoptimize has no data, but its closure points to it. */
static bool closure_runs(struct v8_objects *objects, uint64_t closure,
			 uint64_t code)
{
	const struct v8_layout *at = objects->at;
	uint64_t own = v8_field(objects, closure, at->closure_code);

	if (at->code_handle == V8_NONE)
		return own == code;
	return (uint32_t)own &&
	       (uint32_t)own ==
		       (uint32_t)v8_field(objects, code, at->code_handle);
}

/* Returns whether @closure is of that function. */
static bool identify_optimized(struct v8_heap *heap, uint64_t closure,
			       struct v8_code_identity *id)
{
	struct v8_objects *objects = heap->objects;
	const struct v8_layout *at = objects->at;
	uint64_t own = v8_field(objects, closure, at->closure_shared), shared;
	int32_t type = v8_type(objects, id->data);

	if (type != at->array_type && type != at->trusted_array_type &&
	    type != at->protected_array_type)
		return false;
	id->serial = v8_smi(v8_element(objects, id->data, at->deopt_id));
	shared = v8_element(objects, id->data, at->deopt_shared);
	if (!v8_field(objects, id->data, at->array_length) &&
	    closure_runs(objects, closure, id->object))
		shared = own;
	else if (v8_as(objects, shared, at->wrapper_type))
		shared = v8_field(objects, shared, at->wrapper_shared);
	id->function = v8_function_read(heap, shared);
	return shared == own;
}

/* Fills in the rest of @id, and returns whether @closure belongs to it. */
static bool identify(struct v8_heap *heap, uint64_t closure,
		     struct v8_code_identity *id)
{
	struct v8_objects *objects = heap->objects;
	const struct v8_layout *at = objects->at;
	uint32_t kind =
		(uint32_t)v8_field(objects, id->object, at->code_flags) &
		(uint32_t)at->kind_mask;

	id->kind = MIN(kind - (uint32_t)at->kind_baseline, V8_CODE_OTHER);
	id->size = (uint32_t)v8_field(objects, id->object, at->code_size);
	if (id->kind == V8_CODE_OTHER)
		return false;
	id->data = v8_field(objects, id->object, at->code_data);
	if (id->kind != V8_CODE_BASELINE)
		return identify_optimized(heap, closure, id);
	id->data = v8_bytecode_in(objects, id->data);
	return v8_bytecode_is_of(objects, id->data, closure);
}

static void drop_tables(struct v8_code *code)
{
	code->has_tables = false;
	vec_free(&code->rows);
	vec_free(&code->exits);
	vec_free(&code->inlinings);
}

static bool is_optimized(const struct v8_code_identity *id)
{
	return id->kind == V8_CODE_MAGLEV || id->kind == V8_CODE_TURBOFAN;
}

static bool read_inlinings(struct v8_heap *heap, struct v8_code *code)
{
	struct v8_objects *objects = heap->objects;
	const struct v8_layout *at = objects->at;
	uint64_t literals =
		v8_element(objects, code->id.data, at->deopt_literals);
	uint64_t array =
		v8_element(objects, code->id.data, at->deopt_inlinings);
	AUTO_BUF struct buf table = { 0 };

	if (array && !v8_read_bytes(objects, array, &table))
		return false;
	for (size_t i = 0; i < MIN(table.size / INLINING_BYTES, MAX_INLININGS);
	     i++) {
		const uint8_t *entry =
			(const uint8_t *)table.data + i * INLINING_BYTES;
		int32_t index = (int32_t)load_u32(entry + V8_WORD);
		struct v8_inlining inlining = {
			.function = code->id.function,
			.call = v8_position_unpack(load_u64(entry)),
		};

		if (index != -1)
			inlining.function = v8_function_read(
				heap, v8_element(objects, literals, index));
		vec_push(&code->inlinings, inlining);
	}
	return true;
}

/* With protection of control flow, an exit starts with endbr64 or bti. */
static uint32_t lazy_exit_bytes(struct v8_objects *objects, uint64_t address)
{
	uint32_t first = (uint32_t)v8_word(objects, address);

	return first == 0xfa1e0ff3 || (first & 0xffffff3f) == 0xd503241f ?
		       2 * EXIT_BYTES :
		       EXIT_BYTES;
}

/* A frame whose code has been given up returns to an exit, which stands for its call. */
static bool read_turbofan_exits(struct v8_objects *objects,
				struct v8_code *code)
{
	const struct v8_layout *at = objects->at;
	uint64_t data = code->id.data;
	int64_t first = at->deopt_inlinings;
	uint32_t offset = (uint32_t)v8_smi(
		v8_element(objects, data, first + DEOPT_EXITS_START));
	uint32_t nr_eager = (uint32_t)v8_smi(
		v8_element(objects, data, first + DEOPT_NR_EAGER));
	uint32_t nr_lazy = (uint32_t)v8_smi(
		v8_element(objects, data, first + DEOPT_NR_LAZY));
	uint64_t count = (uint64_t)nr_eager + nr_lazy;
	AUTO_BUF struct buf entries = { 0 };
	uint32_t step;

	if (!count)
		return true;
	first += DEOPT_ENTRIES;
	if (offset + count * EXIT_BYTES > code->id.size ||
	    v8_smi(v8_field(objects, data, at->array_length)) !=
		    first + (int64_t)count * ENTRY_WORDS)
		return false;
	vec_push(&code->exits, (struct v8_row){ offset, V8_NO_POSITION });
	offset += nr_eager * EXIT_BYTES;
	first += (int64_t)nr_eager * ENTRY_WORDS;
	step = lazy_exit_bytes(objects, code->id.start + offset);
	if (!v8_read_more(objects,
			  v8_field_address(data,
					   at->array_data + first * V8_WORD),
			  (size_t)nr_lazy * ENTRY_WORDS * V8_WORD, &entries))
		return false;
	for (size_t i = 1; i <= nr_lazy; i++, offset += step) {
		uint32_t returns_to = (uint32_t)v8_smi(
			load_u64((const uint8_t *)entries.data +
				 (i * ENTRY_WORDS - 1) * V8_WORD));

		vec_push(&code->exits,
			 (struct v8_row){
				 offset,
				 v8_rows_find(&code->rows, returns_to - 1) });
	}
	return true;
}

/* Maglev records where in the source its exits are, and nothing else. */
static bool read_maglev_rows(struct v8_objects *objects, struct v8_code *code)
{
	const struct v8_layout *at = objects->at;
	const struct v8_code_identity *id = &code->id;
	uint64_t header = id->start - (uint64_t)at->header_bytes + 1;
	/* The size of the tables follows that of the instructions, as they do. */
	uint64_t size = v8_field(objects, id->object, at->code_size) >> 32;
	AUTO_BUF struct buf relocations = { 0 }, safepoints = { 0 };

	return size <= MAX_SAFEPOINT_BYTES &&
	       v8_read_bytes(objects,
			     v8_field(objects, header, at->header_relocations),
			     &relocations) &&
	       v8_read_more(objects, id->start + id->size, (size_t)size,
			    &safepoints) &&
	       v8_tables_exits(at, &relocations, &code->exits) &&
	       v8_tables_safepoints(at, &safepoints, &code->exits, &code->rows);
}

static bool read_table(struct v8_objects *objects, const struct v8_code *code,
		       struct buf *out)
{
	return v8_read_bytes(objects,
			     v8_field(objects, code->id.object,
				      objects->at->code_positions),
			     out);
}

static bool read_optimized_tables(struct v8_heap *heap, struct v8_code *code)
{
	struct v8_objects *objects = heap->objects;
	AUTO_BUF struct buf table = { 0 };

	if (!read_inlinings(heap, code))
		return false;
	if (code->id.kind == V8_CODE_MAGLEV)
		return objects->at->header_relocations == V8_NONE ||
		       read_maglev_rows(objects, code);
	return read_table(objects, code, &table) &&
	       v8_tables_positions(&table, &code->rows) &&
	       read_turbofan_exits(objects, code);
}

static bool read_baseline_rows(struct v8_objects *objects, struct v8_code *code,
			       const v8_rows *positions)
{
	const struct v8_layout *at = objects->at;
	uint32_t size = (uint32_t)v8_smi(
		v8_field(objects, code->id.data, at->array_length));
	AUTO_BUF struct buf table = { 0 }, bytecode = { 0 };

	return size <= MAX_CODE_BYTES && read_table(objects, code, &table) &&
	       v8_read_more(objects,
			    v8_field_address(code->id.data, at->bytecode_start),
			    size, &bytecode) &&
	       v8_tables_baseline(at, &table, &bytecode, positions,
				  &code->rows);
}

static void keep_tables(struct v8_heap *heap, struct v8_code *code)
{
	code->has_tables = true;
	heap->bytes += (code->rows.capacity + code->exits.capacity) *
			       sizeof(struct v8_row) +
		       code->inlinings.capacity * sizeof(struct v8_inlining);
}

static struct v8_code *record_of(struct v8_heap *heap,
				 const struct v8_code_identity *id)
{
	struct v8_code *code = map_get(&heap->codes, id->start);

	if (!code) {
		code = xcalloc(1, sizeof(*code));
		map_put(&heap->codes, id->start, code);
		heap->bytes += sizeof(*code) + V8_RECORD_OVERHEAD;
	}
	if (memcmp(&code->id, id, sizeof(*id)) != 0) {
		drop_tables(code);
		map_free(&code->places);
		*code = (struct v8_code){ .id = *id };
	}
	return code;
}

static struct v8_code *read_code(struct v8_heap *heap, uint64_t address,
				 struct v8_code_identity *id,
				 const struct v8_witness *witness)
{
	bool closure_agrees = identify(heap, witness->closure, id);
	struct v8_code *code;

	if (address - id->start >= id->size || id->size > MAX_CODE_BYTES ||
	    (is_optimized(id) && !id->function))
		return NULL;
	code = record_of(heap, id);
	/* Tables that were read in a collection give way to better ones. */
	if (!code->proof.epoch && witness->time_ns >= heap->epoch_ns)
		drop_tables(code);
	/* They are read before the proof, which then covers them. */
	if (is_optimized(id) && !code->has_tables) {
		if (!read_optimized_tables(heap, code)) {
			drop_tables(code);
			return NULL;
		}
		keep_tables(heap, code);
	}
	return v8_proof_renew(heap, &code->proof, witness, closure_agrees) ?
		       code :
		       NULL;
}

static bool holds(const struct v8_heap *heap, const struct v8_code *code,
		  uint64_t address, const struct v8_witness *witness)
{
	return code && address - code->id.start < code->id.size &&
	       v8_proof_holds(heap, &code->proof, witness);
}

struct v8_code *v8_code_find(struct v8_heap *heap, uint64_t address,
			     const struct v8_witness *witness)
{
	uint64_t hint = address >> HINT_SHIFT;
	struct v8_code *code = map_get(&heap->code_at, hint);
	struct v8_code_identity id = { 0 };

	if (holds(heap, code, address, witness))
		return code;
	if (!code)
		heap->bytes += V8_RECORD_OVERHEAD;
	if (!find_header(heap, address, &id))
		return NULL;
	code = map_get(&heap->codes, id.start);
	if (!holds(heap, code, address, witness))
		code = read_code(heap, address, &id, witness);
	if (code)
		map_put(&heap->code_at, hint, code);
	return code;
}

static size_t describe_baseline(struct v8_heap *heap, struct v8_code *code,
				uint32_t offset,
				const struct v8_witness *witness,
				struct source_frame *out)
{
	const struct v8_bytecode *bytecode =
		v8_bytecode_find(heap, code->id.data, witness);

	if (!bytecode)
		return 0;
	if (!code->has_tables && bytecode->positions.count &&
	    !v8_heap_is_full(heap) && heap->objects->at->bytecode_sizes[0][0] &&
	    witness->time_ns >= heap->epoch_ns) {
		if (!read_baseline_rows(heap->objects, code,
					&bytecode->positions))
			drop_tables(code);
		if (v8_heap_is_unchanged(heap, witness->time_ns))
			keep_tables(heap, code);
		else
			drop_tables(code);
	}
	*out = v8_function_describe(
		bytecode->function,
		v8_rows_find(&code->rows, offset).character);
	return 1;
}

size_t v8_code_describe(struct v8_heap *heap, struct v8_code *code, uint64_t pc,
			bool is_caller, const struct v8_witness *witness,
			struct source_frame *out)
{
	uint32_t offset = (uint32_t)(pc - code->id.start);
	struct v8_position position =
		v8_rows_find(&code->rows, offset - is_caller);
	size_t count = 0;

	if (code->id.kind == V8_CODE_BASELINE)
		return describe_baseline(heap, code, offset - is_caller,
					 witness, out);
	if (!code->id.function)
		return 0;
	if (code->exits.count && offset >= code->exits.items[0].offset)
		position = is_caller ? v8_rows_find(&code->exits, offset) :
				       V8_NO_POSITION;
	if (!code->inlinings.count && position.inlining >= 0)
		position = V8_NO_POSITION;
	while (position.inlining >= 0) {
		const struct v8_inlining *inlining;

		if ((size_t)position.inlining >= code->inlinings.count ||
		    count == WALK_MAX_INLINED - 1)
			return 0;
		inlining = &code->inlinings.items[position.inlining];
		if (!inlining->function)
			return 0;
		out[count++] = v8_function_describe(inlining->function,
						    position.character);
		position = inlining->call;
	}
	out[count] =
		v8_function_describe(code->id.function, position.character);
	return count + 1;
}

void v8_codes_forget(struct v8_heap *heap)
{
	map_for_each(slot, &heap->codes) {
		struct v8_code *code = slot->pointer;

		drop_tables(code);
		map_free(&code->places);
		free(code);
	}
	map_free(&heap->codes);
	map_free(&heap->code_at);
	map_free(&heap->foreign_pages);
}
