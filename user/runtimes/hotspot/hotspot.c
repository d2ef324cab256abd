// SPDX-License-Identifier: GPL-2.0-or-later
/* The walker for HotSpot, the JVM of OpenJDK. */
#include "arch/arch_ops.h"
#include "runtimes/hotspot/hotspot_blobs.h"
#include "runtimes/hotspot/hotspot_frames.h"

/* Above this, all that has been read is dropped, and so is what has gone stale. */
#define MAX_CACHE_BYTES (6u << 20)

static void drop_cache(struct hotspot_vm *vm)
{
	vec_for_each(block, &vm->blocks)
		free(*block);
	vec_free(&vm->blocks);
	map_free(&vm->methods);
	map_free(&vm->blobs);
	map_free(&vm->sites);
	vm->interpreter = NULL;
	vm->nr_watched = vm->bytes = 0;
}

static void close_vm(void *state)
{
	struct hotspot_vm *vm = state;

	drop_cache(vm);
	code_reader_free(vm->code);
	free(vm);
}

static void *open_vm(const struct walker_dso *dso, uint64_t anchor_address,
		     const struct remote_memory *memory, const char **hint)
{
	AUTO_FREE struct hotspot_vm *vm = xcalloc(1, sizeof(*vm));

	if (!hotspot_tables_read(dso, anchor_address, memory, &vm->tables,
				 hint) ||
	    !hotspot_blobs_init(vm, memory))
		return NULL;
	vm->call_stub_return =
		hotspot_load(&vm->tables, memory, 0, VM_CALL_STUB_RETURN);
	vm->isa = ehprof_isa_info(dso->isa);
	vm->decoder = arch_ops_find(dso->isa)->decoder;
	if (!vm->call_stub_return || !vm->decoder)
		return NULL;
	vm->code = code_reader_new_empty();
	hotspot_reuse_init(&vm->reuse, &vm->tables, memory);
	return TAKE(vm);
}

static size_t state_bytes(const void *state)
{
	const struct hotspot_vm *vm = state;

	return sizeof(*vm) + vm->bytes;
}

static enum ehprof_stop_reason walk_frames(void *state, struct walk *walk)
{
	struct hotspot_vm *vm = state;

	if (vm->bytes > MAX_CACHE_BYTES)
		drop_cache(vm);
	if (walk->batch_ns != vm->batch_ns) {
		vm->batch_ns = walk->batch_ns;
		hotspot_reuse_refresh(&vm->reuse, walk->memory);
		if (vm->reuse.has_sweeper)
			hotspot_blobs_watch(vm, walk);
	}
	return hotspot_frames_walk(vm, walk);
}

const struct walker_ops hotspot_walker = {
	.mapping = "[java]",
	.unknown_function = HOTSPOT_UNKNOWN_METHOD,
	.drain_ms = 50,
	.detect = hotspot_tables_detect,
	.open = open_vm,
	.close = close_vm,
	.state_bytes = state_bytes,
	.walk = walk_frames,
};
