// SPDX-License-Identifier: GPL-2.0-or-later
/* Hosts the module's walk of an interpreter's frames, on memory read in blocks. */
#include "runtimes/interp_reader.h"

#include "ehprof/unwind/interp_walk.h"

#define BLOCK_BYTES 1024
#define MAX_BLOCKS 8192
#define BUDGET 1000000

static enum ehprof_stop_reason find_memory(struct ehprof_unwinder *unwinder,
					   uint64_t address,
					   struct ehprof_memory_range *range)
{
	struct interp_reader *self =
		container_of(unwinder, struct interp_reader, unwinder);
	uint64_t start = self->stack->address, size = self->stack->size;
	const void *bytes = self->stack + 1;

	if (address - start >= size) {
		start = address - address % BLOCK_BYTES;
		size = BLOCK_BYTES;
		bytes = map_get(&self->blocks, start);
	}
	if (!bytes) {
		AUTO_FREE void *block = xmalloc(BLOCK_BYTES);

		if (self->blocks.count == MAX_BLOCKS)
			return EHPROF_STOP_BUDGET;
		if (self->read(self->context, start, block, BLOCK_BYTES) !=
		    BLOCK_BYTES)
			return EHPROF_STOP_UNREADABLE;
		bytes = block;
		map_put(&self->blocks, start, TAKE(block));
	}
	*range = (struct ehprof_memory_range){
		start, start + size, (unsigned long)bytes - (unsigned long)start
	};
	return EHPROF_STOP_NONE;
}

void interp_reader_init(struct interp_reader *reader, struct runtimes *runtimes,
			const struct ehprof_mapping *mappings, size_t count)
{
	for (; count; count--, mappings++) {
		const struct ehprof_exec_mapping mapping = { mappings->start,
							     mappings->end,
							     mappings->bias };
		struct mapped_interpreter found;

		if (!runtimes_find_layout(runtimes,
					  mapping.start + mapping.bias,
					  &found.layout) ||
		    !ehprof_interp_is_valid(&found.layout))
			continue;
		found.anchor = ehprof_interp_anchor(&found.layout, &mapping);
		if (found.anchor)
			vec_push(&reader->interpreters, found);
	}
	if (!reader->interpreters.count)
		return;
	reader->words = xcalloc(EHPROF_MAX_INTERP_WORDS, sizeof(uint64_t));
	reader->unwinder.scratch = xmalloc(ehprof_scratch_size());
}

void interp_reader_free(struct interp_reader *reader)
{
	vec_free(&reader->interpreters);
	free(reader->unwinder.scratch);
	free(reader->words);
}

unsigned int interp_reader_follow(struct interp_reader *reader,
				  const struct ehprof_regs *regs,
				  uint64_t thread_pointer,
				  const struct ehprof_segment *stack)
{
	static const struct ehprof_unwinder_ops ops = { .find_memory =
								find_memory };
	unsigned int count = 0;

	reader->stack = stack;
	vec_for_each(each, &reader->interpreters) {
		const struct ehprof_interp_task task = {
			.anchor = each->anchor,
			.stack_pointer =
				regs->reg[ehprof_isa_info(each->layout.isa)->sp],
			.thread_pointer = thread_pointer,
		};

		if (count || each->layout.isa != regs->isa)
			continue;
		memset(reader->unwinder.scratch, 0, ehprof_scratch_size());
		reader->unwinder.ops = &ops;
		reader->unwinder.regs = *regs;
		reader->unwinder.budget = BUDGET;
		count = ehprof_interp_follow(&reader->unwinder, &each->layout,
					     &task, reader->words,
					     EHPROF_MAX_INTERP_WORDS);
	}
	/* The next thread may have run since these were read. */
	map_for_each(slot, &reader->blocks)
		free(slot->pointer);
	map_free(&reader->blocks);
	return count;
}
