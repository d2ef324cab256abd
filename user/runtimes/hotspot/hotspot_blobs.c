// SPDX-License-Identifier: GPL-2.0-or-later
/* Goes from an address to its blob, by the code cache's segment map. */
#include "runtimes/hotspot/hotspot_blobs.h"

#include "util/clock.h"
#include "util/text.h"

#define FREE_SEGMENT 0xff
#define MAP_WINDOW 1024
/* Each read of the map covers at least 48 KiB of code, and no blob is near 8 MiB. */
#define MAX_MAP_READS 192
#define MAX_FRAME_BYTES (1u << 20)
#define QUICK_DEATH_NS NS_PER_SECOND

static bool add_heap(struct hotspot_vm *vm, const struct remote_memory *memory,
		     uint64_t address)
{
	const struct hotspot_tables *tables = &vm->tables;
	uint64_t space = address + hotspot_offset(tables, VM_HEAP_MEMORY);
	uint64_t map = address + hotspot_offset(tables, VM_HEAP_MAP);
	struct hotspot_heap heap = {
		hotspot_load(tables, memory, space, VM_SPACE_START),
		hotspot_load(tables, memory, space, VM_SPACE_END),
		hotspot_load(tables, memory, map, VM_SPACE_START),
		(unsigned int)hotspot_load(tables, memory, address,
					   VM_HEAP_SHIFT),
	};

	vm->heaps[vm->nr_heaps++] = heap;
	return heap.start < heap.end && heap.map && heap.segment_shift < 16;
}

bool hotspot_blobs_init(struct hotspot_vm *vm,
			const struct remote_memory *memory)
{
	const struct hotspot_tables *tables = &vm->tables;
	uint64_t list = hotspot_load(tables, memory, 0, VM_HEAPS), count, items;

	if (!list)
		return add_heap(vm, memory,
				hotspot_load(tables, memory, 0, VM_ONLY_HEAP));
	count = hotspot_load(tables, memory, list, VM_ARRAY_LENGTH);
	items = hotspot_load(tables, memory, list, VM_ARRAY_DATA);
	for (uint64_t i = 0; i < MIN(count, HOTSPOT_MAX_HEAPS); i++)
		if (!add_heap(vm, memory,
			      remote_memory_value(memory,
						  items + i * HOTSPOT_WORD,
						  HOTSPOT_WORD)))
			return false;
	return count;
}

const struct hotspot_heap *hotspot_heap_at(const struct hotspot_vm *vm,
					   uint64_t address)
{
	for (size_t i = 0; i < vm->nr_heaps; i++)
		if (address >= vm->heaps[i].start && address < vm->heaps[i].end)
			return &vm->heaps[i];
	return NULL;
}

/* Each byte of the map says how far back to go, and that of a block's first is 0. */
static uint64_t find_block(const struct hotspot_heap *heap,
			   const struct remote_memory *memory, uint64_t address)
{
	uint64_t segment = (address - heap->start) >> heap->segment_shift;
	uint8_t map[MAP_WINDOW];

	for (int reads = 0; reads < MAX_MAP_READS; reads++) {
		uint64_t first = segment - MIN(segment, MAP_WINDOW - 1);

		if (!remote_memory_read(memory, heap->map + first, map,
					(size_t)(segment - first + 1)))
			return 0;
		while (segment >= first) {
			uint8_t back = map[segment - first];

			if (!back)
				return heap->start +
				       (segment << heap->segment_shift);
			if (back == FREE_SEGMENT || back > segment)
				return 0;
			segment -= back;
		}
	}
	return 0;
}

/* Some versions hold an address where others hold an offset, here from @base. */
static uint64_t place(const struct hotspot_tables *tables,
		      const struct hotspot_object *header,
		      enum hotspot_field field, uint64_t base)
{
	return hotspot_get(tables, header, field) +
	       (tables->fields[field].size == HOTSPOT_WORD ? 0 : base);
}

/* In JDK 25 the debug data lies outside the code cache, and in another order. */
static void find_debug_data(const struct hotspot_tables *tables,
			    const struct hotspot_object *header,
			    struct blob_layout *out)
{
	bool is_apart = tables->fields[VM_NMETHOD_IMMUTABLE].is_known;
	uint64_t base =
		is_apart ? hotspot_get(tables, header, VM_NMETHOD_IMMUTABLE) :
			   header->address;
	uint64_t mutable = hotspot_get(tables, header, VM_BLOB_MUTABLE);

	out->pcs = place(tables, header, VM_NMETHOD_PCS, base);
	out->scopes = place(tables, header, VM_NMETHOD_SCOPES, base);
	if (is_apart) {
		out->pcs_end = out->scopes;
		out->scopes_end =
			place(tables, header, VM_NMETHOD_IMMUTABLE_BYTES, base);
		out->metadata = place(tables, header, VM_BLOB_RELOCATION_BYTES,
				      mutable);
		out->metadata_end =
			place(tables, header, VM_BLOB_MUTABLE_BYTES, mutable);
	} else {
		out->pcs_end =
			place(tables, header, VM_NMETHOD_DEPENDENCIES, base);
		out->scopes_end = out->pcs;
		out->metadata =
			place(tables, header, VM_NMETHOD_METADATA, base);
		out->metadata_end = out->scopes;
	}
}

static void parse_method(const struct hotspot_tables *tables,
			 const struct hotspot_object *header,
			 struct blob_layout *out)
{
	uint64_t base = header->address;
	uint64_t complete = hotspot_get(tables, header, VM_BLOB_FRAME_COMPLETE);

	out->compile_id = hotspot_get(tables, header, VM_NMETHOD_ID);
	out->entry = place(tables, header, VM_NMETHOD_ENTRY, out->code);
	out->osr_entry = hotspot_get(tables, header, VM_NMETHOD_OSR_ENTRY);
	/* It is -1 if the JVM does not say. */
	out->frame_complete = out->code + (complete < INT16_MAX ? complete : 0);
	out->stubs = place(tables, header, VM_NMETHOD_STUBS, base);
	out->deopt_handlers[0] = place(tables, header, VM_NMETHOD_DEOPT, base);
	out->deopt_handlers[1] =
		place(tables, header, VM_NMETHOD_DEOPT_MH, base);
	out->original_pc = hotspot_get(tables, header, VM_NMETHOD_ORIGINAL_PC);
	find_debug_data(tables, header, out);
}

/* The block's own header comes just before the blob's, and says whether it is free. */
static bool read_header(const struct hotspot_vm *vm,
			const struct remote_memory *memory, uint64_t address,
			struct hotspot_object *header)
{
	const struct hotspot_tables *tables = &vm->tables;
	uint64_t before = hotspot_offset(tables, VM_BLOCK_BYTES);

	if (!hotspot_object_read(header, memory, address - before,
				 before + hotspot_offset(tables,
							 VM_NMETHOD_BYTES)) ||
	    before > header->size ||
	    !hotspot_get(tables, header, VM_BLOCK_USED))
		return false;
	header->address = address;
	header->size -= (size_t)before;
	memmove(header->bytes, header->bytes + before, header->size);
	return true;
}

static void parse(const struct hotspot_tables *tables,
		  const struct hotspot_object *header,
		  struct hotspot_blob *blob)
{
	blob->layout = (struct blob_layout){
		.size = hotspot_get(tables, header, VM_BLOB_SIZE),
		.name = hotspot_get(tables, header, VM_BLOB_NAME),
		.code = place(tables, header, VM_BLOB_CODE, header->address),
		.code_end = place(tables, header, VM_BLOB_CODE_END,
				  header->address),
		.frame_bytes =
			hotspot_get(tables, header, VM_BLOB_FRAME_WORDS) *
			HOTSPOT_WORD,
	};
	if (blob->layout.frame_bytes > MAX_FRAME_BYTES)
		blob->layout.frame_bytes = 0;
	if (!hotspot_blob_is_method(blob))
		return;
	parse_method(tables, header, &blob->layout);
	blob->method = hotspot_get(tables, header, VM_NMETHOD_METHOD);
}

bool hotspot_blob_check(struct hotspot_vm *vm, const struct walk *walk,
			struct hotspot_blob *blob)
{
	struct hotspot_blob now = { .kind = blob->kind };
	struct hotspot_object header;

	if (blob->is_gone)
		return false;
	if (read_header(vm, walk->memory, blob->address, &header)) {
		parse(&vm->tables, &header, &now);
	} else if (!remote_memory_value(walk->memory, vm->call_stub_return,
					HOTSPOT_WORD)) {
		return false; /* all of the process has gone */
	}
	if (!memcmp(&now.layout, &blob->layout, sizeof(now.layout))) {
		blob->method = now.method;
		blob->checked_ns = walk->batch_ns;
		return true;
	}
	blob->is_gone = true;
	if (hotspot_blob_is_method(blob) &&
	    blob->checked_ns < blob->sampled_ns + QUICK_DEATH_NS &&
	    walk->batch_ns < blob->checked_ns + QUICK_DEATH_NS)
		vm->reuse.died_ns = walk->batch_ns;
	return false;
}

void hotspot_blobs_watch(struct hotspot_vm *vm, const struct walk *walk)
{
	for (size_t i = 0; i < MIN(vm->nr_watched, HOTSPOT_WATCHED_BLOBS); i++)
		if (vm->watched[i]->checked_ns <
		    vm->watched[i]->sampled_ns + QUICK_DEATH_NS)
			hotspot_blob_check(vm, walk, vm->watched[i]);
}

static enum blob_kind kind_of(const char *name)
{
	static const struct {
		const char *name;
		enum blob_kind kind;
	} kinds[] = {
		{ "nmethod", BLOB_COMPILED },
		{ "native nmethod", BLOB_NATIVE_WRAPPER },
		{ "Interpreter", BLOB_INTERPRETER },
		{ "I2C/C2I adapters", BLOB_ADAPTER },
		{ "SafepointBlob", BLOB_SAFEPOINT },
		{ "DeoptimizationBlob", BLOB_UNWINDER },
		{ "UncommonTrapBlob", BLOB_UNWINDER },
		{ "ExceptionBlob", BLOB_UNWINDER },
	};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (!strcmp(name, kinds[i].name))
			return kinds[i].kind;
	return BLOB_STUB;
}

static struct hotspot_blob *read_blob(struct hotspot_vm *vm,
				      const struct walk *walk, uint64_t address)
{
	struct hotspot_blob found = { address, .checked_ns = walk->batch_ns };
	struct hotspot_object header;
	struct hotspot_blob *blob;

	if (!read_header(vm, walk->memory, address, &header) ||
	    !hotspot_read_text(walk->memory,
			       hotspot_get(&vm->tables, &header, VM_BLOB_NAME),
			       found.name, sizeof(found.name)))
		return NULL;
	found.kind = kind_of(found.name);
	parse(&vm->tables, &header, &found);
	if (found.layout.code < address ||
	    found.layout.code_end > address + found.layout.size)
		return NULL;
	found.seen_ns = clock_monotonic_ns();
	blob = hotspot_vm_alloc(vm, sizeof(*blob));
	*blob = found;
	map_put(&vm->blobs, address, blob);
	if (blob->kind == BLOB_INTERPRETER)
		vm->interpreter = blob;
	if (hotspot_blob_is_method(blob)) {
		vm->watched[vm->nr_watched++ % HOTSPOT_WATCHED_BLOBS] = blob;
		hotspot_reuse_note_id(&vm->reuse,
				      (uint32_t)blob->layout.compile_id,
				      blob->seen_ns);
		hotspot_reuse_refresh(&vm->reuse, walk->memory);
	}
	return blob;
}

static bool holds(const struct hotspot_blob *blob, uint64_t address)
{
	return blob && address >= blob->layout.code &&
	       address < blob->layout.code_end;
}

struct hotspot_blob *hotspot_blob_at(struct hotspot_vm *vm,
				     const struct walk *walk, uint64_t address)
{
	const struct hotspot_heap *heap = hotspot_heap_at(vm, address);
	struct hotspot_blob *blob;
	uint64_t block;

	if (holds(vm->interpreter, address))
		return vm->interpreter;
	block = heap ? find_block(heap, walk->memory, address) : 0;
	if (!block)
		return NULL;
	block += hotspot_offset(&vm->tables, VM_BLOCK_BYTES);
	blob = map_get(&vm->blobs, block);
	if (!blob || !hotspot_blob_check(vm, walk, blob))
		blob = read_blob(vm, walk, block);
	return holds(blob, address) ? blob : NULL;
}
