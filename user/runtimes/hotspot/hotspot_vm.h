/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of one JVM. */
#ifndef EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_VM_H
#define EHPROF_RUNTIMES_HOTSPOT_HOTSPOT_VM_H

#include "arch/insn.h"
#include "ehprof/unwind/isa.h"
#include "runtimes/hotspot/hotspot_reuse.h"
#include "util/map.h"
#include "util/vec.h"

#define HOTSPOT_WORD 8ULL
#define HOTSPOT_MAX_HEAPS 8
#define HOTSPOT_WATCHED_BLOBS 32
/* Decoders have 32-bit addresses, and are told that the code starts here. */
#define HOTSPOT_DECODED_AT 0x40000000u
#define HOTSPOT_UNKNOWN_METHOD "[unknown Java method]"

/* One part of the code cache. Its map has a byte for each segment. */
struct hotspot_heap {
	uint64_t start, end, map;
	unsigned int segment_shift;
};

struct hotspot_vm {
	struct hotspot_tables tables;
	const struct ehprof_isa_info *isa;
	const struct insn_decoder *decoder;
	struct code_reader *code;
	struct hotspot_heap heaps[HOTSPOT_MAX_HEAPS];
	size_t nr_heaps;
	uint64_t call_stub_return; /* where every run of Java frames ends */
	struct hotspot_reuse reuse;
	uint64_t batch_ns; /* of the last walk */

	/* What has been read. Nothing of it is freed until all is. */
	struct map methods, blobs, sites;
	struct hotspot_blob *interpreter;
	struct hotspot_blob *watched[HOTSPOT_WATCHED_BLOBS]; /* the newest */
	size_t nr_watched;
	VEC(void *) blocks;
	size_t bytes;
};

/* Zeroed memory that lasts as long as the rest of what has been read. */
static inline void *hotspot_vm_alloc(struct hotspot_vm *vm, size_t size)
{
	void *block = xcalloc(1, size);

	vec_push(&vm->blocks, block);
	/* With its slots in a table and in the list, and what malloc adds. */
	vm->bytes += size + 64;
	return block;
}

/* Decodes the instruction that lies @at bytes into some code. */
static inline struct insn hotspot_vm_decode(const struct hotspot_vm *vm,
					    const uint8_t *bytes, size_t size,
					    uint32_t at)
{
	struct insn insn = insn_blank();

	code_reader_lend(vm->code, bytes, HOTSPOT_DECODED_AT, (uint32_t)size);
	vm->decoder->decode(vm->code, HOTSPOT_DECODED_AT + at, &insn);
	return insn;
}

/* Where such an instruction jumps, if that code was read from @start. */
static inline uint64_t hotspot_vm_target(const struct insn *insn,
					 uint64_t start)
{
	return start +
	       (uint64_t)(int64_t)(int32_t)(insn->target - HOTSPOT_DECODED_AT);
}

#endif
