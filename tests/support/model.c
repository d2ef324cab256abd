// SPDX-License-Identifier: GPL-2.0-or-later
/* A made-up task for the unwinder: one DSO, some JIT code and a stack. */
#include "support/model.h"

#include <stdlib.h>

#include "util/memory.h"

static struct model *model_of(struct ehprof_unwinder *unwinder)
{
	return container_of(unwinder, struct model, unwinder);
}

static uint64_t region_of(uint64_t address)
{
	return address % MODEL_STRIDE < MODEL_REGION_BYTES ?
		       address / MODEL_STRIDE - 1 :
		       MODEL_NR_REGIONS;
}

static bool fails(struct model *model)
{
	return ++model->calls == model->failing_call;
}

static enum ehprof_stop_reason find_mapping(struct ehprof_unwinder *unwinder,
					    u64 address,
					    struct ehprof_exec_mapping *code)
{
	struct model *model = model_of(unwinder);
	uint64_t size = model->mapping_bytes ?: MODEL_REGION_BYTES;
	uint64_t start = address - address % size;

	if (fails(model))
		return model->failure;
	if (region_of(address) > MODEL_IN_JIT)
		return EHPROF_STOP_NO_MAPPING;
	*code = (struct ehprof_exec_mapping){ start, start + size, 0, NULL };
	if (region_of(address) == MODEL_IN_DSO) {
		code->bias = MODEL_IN_FILE - MODEL_DSO;
		code->dso = model;
	}
	return EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason find_table(struct ehprof_unwinder *unwinder,
					  void *dso, u64 frame,
					  struct ehprof_table *table)
{
	struct model *model = dso;

	*table = model->table;
	return fails(model) ? model->failure : EHPROF_STOP_NONE;
}

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *unwinder,
					   u64 address,
					   struct ehprof_memory_range *range)
{
	struct model *model = model_of(unwinder);
	uint64_t region = region_of(address);

	if (fails(model))
		return model->failure;
	if (region >= MODEL_NR_REGIONS ||
	    (model->hides_code && region != MODEL_IN_STACK))
		return EHPROF_STOP_UNREADABLE;
	range->start = (region + 1) * MODEL_STRIDE;
	range->end = range->start + MODEL_REGION_BYTES;
	range->bias = (uintptr_t)model->memory[region] - range->start;
	return EHPROF_STOP_NONE;
}

struct model *model_new(enum ehprof_isa isa)
{
	static const struct ehprof_unwinder_ops ops = { find_mapping,
							find_table,
							find_memory };
	struct model *model = xcalloc(1, sizeof(*model));

	model->table.first_frame = MODEL_IN_FILE;
	model->unwinder = (struct ehprof_unwinder){
		.ops = &ops,
		.cache = xcalloc(1, ehprof_cache_size()),
		.scratch = xmalloc(ehprof_scratch_size()),
		.frames = model->frames,
		.max_frames = MODEL_MAX_FRAMES,
		.budget = 100000,
		.regs = { .isa = isa, .valid = UINT32_MAX },
	};
	if (ehprof_isa_info(isa))
		model->unwinder.regs.reg[ehprof_isa_info(isa)->sp] =
			MODEL_STACK;
	return model;
}

void model_free(struct model *model)
{
	free(model->unwinder.cache);
	free(model->unwinder.scratch);
	free(model);
}

void model_write(struct model *model, uint64_t address, const void *bytes,
		 size_t size)
{
	memcpy(model->memory[region_of(address)] + address % MODEL_STRIDE,
	       bytes, size);
}
