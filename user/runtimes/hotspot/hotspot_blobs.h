/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The pieces of generated code in a JVM's code cache. */
#ifndef EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_BLOBS_H
#define EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_BLOBS_H

#include "runtimes/hotspot/hotspot_vm.h"

enum blob_kind {
	BLOB_STUB,
	BLOB_ADAPTER, /* between interpreted and compiled code */
	BLOB_SAFEPOINT,
	BLOB_UNWINDER, /* it takes its caller's frame apart */
	BLOB_INTERPRETER,
	BLOB_COMPILED,
	BLOB_NATIVE_WRAPPER,
};

/* All that stays the same while a blob lives. Places are addresses. */
struct blob_layout {
	uint64_t size, name;
	uint64_t code, code_end;
	uint64_t frame_bytes; /* with the return address */
	/* The rest is for the last two kinds. */
	uint64_t compile_id;
	uint64_t entry, osr_entry, frame_complete, stubs;
	uint64_t deopt_handlers[2];
	uint64_t original_pc; /* where a deoptimized frame keeps it, from sp */
	uint64_t pcs, pcs_end, scopes, scopes_end, metadata, metadata_end;
};

struct hotspot_blob {
	uint64_t address;
	enum blob_kind kind;
	struct blob_layout layout;
	uint64_t method; /* 0 once the JVM has given it up */
	uint64_t seen_ns; /* when it was first found */
	uint64_t checked_ns; /* it was still there after this */
	uint64_t sampled_ns;
	bool is_gone;
	char name[48];
};

static inline bool hotspot_blob_is_method(const struct hotspot_blob *blob)
{
	return blob->kind >= BLOB_COMPILED;
}

/* Finds the parts of the code cache. */
bool hotspot_blobs_init(struct hotspot_vm *vm,
			const struct remote_memory *memory);
/* The part that has @address, or NULL. */
const struct hotspot_heap *hotspot_heap_at(const struct hotspot_vm *vm,
					   uint64_t address);
/* The blob that has had @address in its code since the sample, or NULL. */
struct hotspot_blob *hotspot_blob_at(struct hotspot_vm *vm,
				     const struct walk *walk, uint64_t address);
/* Whether @blob is still there. */
bool hotspot_blob_check(struct hotspot_vm *vm, const struct walk *walk,
			struct hotspot_blob *blob);
/* Looks whether any of the newest has gone just after a sample. */
void hotspot_blobs_watch(struct hotspot_vm *vm, const struct walk *walk);

#endif
