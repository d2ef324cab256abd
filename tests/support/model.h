/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A made-up task for the unwinder: one DSO, some JIT code and a stack. */
#ifndef EHPROF_SUPPORT_MODEL_H
#define EHPROF_SUPPORT_MODEL_H

#include "ehprof/unwind/cfi.h"

/* Region N starts at address (N + 1) * MODEL_STRIDE. */
enum {
	MODEL_IN_DSO,
	MODEL_IN_JIT,
	MODEL_IN_STACK,
	MODEL_NR_REGIONS
};

#define MODEL_STRIDE 0x100000ull
#define MODEL_REGION_BYTES 4096
#define MODEL_DSO (1 * MODEL_STRIDE)
#define MODEL_JIT (2 * MODEL_STRIDE)
#define MODEL_STACK (3 * MODEL_STRIDE)
#define MODEL_MAX_FRAMES 64
/* The DSO's frame words are its offsets with this bit set. */
#define MODEL_IN_FILE (1ull << 63)

struct model {
	struct ehprof_unwinder unwinder;
	struct ehprof_table table;
	uint8_t memory[MODEL_NR_REGIONS][MODEL_REGION_BYTES];
	u64 frames[MODEL_MAX_FRAMES];

	bool hides_code; /* as a stack copy does */
	/* If not 0, the DSO is mapped in pieces of this size. */
	uint64_t mapping_bytes;
	/* Counts the callbacks. That numbered @failing_call ends the unwind. */
	unsigned int calls, failing_call;
	enum ehprof_stop_reason failure;
};

/* Every register is valid and 0, but for sp, which is at the stack's start. */
struct model *model_new(enum ehprof_isa isa);
void model_free(struct model *model);
void model_write(struct model *model, uint64_t address, const void *bytes,
		 size_t size);

#endif
