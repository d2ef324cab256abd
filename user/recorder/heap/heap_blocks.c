// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the blocks in use. Those of equal stacks share one copy. */
#include "recorder/heap/heap_blocks.h"

/* The C++ runtime's own new lies between two of the library's hooks. */
#define MAX_HOOK_DEPTH 8
#define BLOCK_BYTES (sizeof(struct heap_block) + 2 * sizeof(struct map_slot))

struct block_stack {
	uint64_t hash;
	size_t references;
	struct ehprof_sample sample; /* with no weight or time; frames follow */
};

static void put_stack(struct heap_blocks *self, struct block_stack *stack);

static void remove_block(struct heap_blocks *self, struct heap_block *block)
{
	if (block->stack)
		put_stack(self, block->stack);
	map_remove(&self->blocks, block->id);
	self->bytes -= BLOCK_BYTES;
	free(block);
}

static bool is_same(const struct map_slot *slot, const void *wanted)
{
	const struct block_stack *stack = slot->pointer;
	const struct ehprof_sample *sample = wanted;

	return stack->sample.record.size == sample->record.size &&
	       !memcmp(&stack->sample, sample, sample->record.size);
}

static void put_stack(struct heap_blocks *self, struct block_stack *stack)
{
	if (--stack->references)
		return;
	map_remove_slot(&self->stacks, map_find(&self->stacks, stack->hash,
						is_same, &stack->sample));
	self->bytes -= stack->sample.record.size;
	free(stack);
}

static struct block_stack *get_stack(struct heap_blocks *self,
				     const struct ehprof_sample *sample)
{
	size_t size = sample->record.size;
	uint64_t hash = hash_bytes(sample, size, 0);
	struct map_slot *slot =
		map_slot_for(&self->stacks, hash, is_same, sample);
	struct block_stack *stack = slot->pointer;

	if (!stack) {
		stack = slot->pointer =
			xcalloc(1, offsetof(struct block_stack, sample) + size);
		stack->hash = hash;
		memcpy((char *)stack + offsetof(struct block_stack, sample),
		       sample, size);
		self->bytes += size;
		self->meet(self->context, &stack->sample);
	}
	stack->references++;
	return stack;
}

void heap_blocks_free(struct heap_blocks *self)
{
	map_for_each(slot, &self->blocks)
		free(slot->pointer);
	map_for_each(slot, &self->stacks)
		free(slot->pointer);
	map_free(&self->blocks);
	map_free(&self->stacks);
	map_free(&self->programs);
	vec_free(&self->scratch);
}

void heap_blocks_add(struct heap_blocks *self, const struct heap_block *block)
{
	struct heap_block *own = map_get(&self->blocks, block->id);

	if (own)
		remove_block(self, own);
	own = xmemdup(block, sizeof(*block));
	if (own->is_live && self->bytes > self->max_bytes) {
		own->is_live = false;
		self->refused++;
	}
	map_put(&self->blocks, own->id, own);
	self->bytes += BLOCK_BYTES;
}

void heap_blocks_resize(struct heap_blocks *self, uint64_t id, uint64_t size)
{
	struct heap_block *block = map_get(&self->blocks, id);

	if (!block)
		return;
	if (size)
		block->size = MIN(block->size, size);
	else if (block->stack)
		remove_block(self, block);
	else
		block->is_live = false;
}

void heap_blocks_note_program(struct heap_blocks *self, uint32_t pid,
			      uint32_t exec_id)
{
	if (exec_id > map_get_number(&self->programs, pid))
		map_put_number(&self->programs, pid, exec_id);
}

/* Copies @sample without its first @skipped frames, its weight and its time. */
static struct ehprof_sample *copy_sample(struct heap_blocks *self,
					 const struct ehprof_sample *sample,
					 size_t skipped)
{
	struct ehprof_sample *copy;

	vec_reserve(&self->scratch, sample_bytes(sample) / sizeof(uint64_t));
	copy = (void *)self->scratch.items;
	*copy = *sample;
	copy->nr_user = (uint16_t)(sample->nr_user - skipped);
	copy->nr_kernel = copy->nr_interp = 0;
	copy->record = (struct ehprof_record){ (uint32_t)sample_bytes(copy),
					       EHPROF_RECORD_SAMPLE };
	copy->weight = copy->time_ns = copy->wait_ns = 0;
	memcpy(copy + 1, sample_user(sample) + skipped,
	       copy->nr_user * sizeof(uint64_t));
	return copy;
}

/* It then counts as @block->count events, as a short wait does. */
static const struct ehprof_sample *weigh(struct ehprof_sample *sample,
					 const struct heap_block *block)
{
	sample->time_ns = block->time_ns;
	sample->wait_ns = block->size;
	sample->weight = block->size * block->count;
	return sample;
}

static size_t count_hooks(const struct ehprof_sample *sample,
			  const struct heap_block *block)
{
	size_t count = MIN(sample->nr_user, MAX_HOOK_DEPTH);

	while (count && sample_user(sample)[count - 1] - block->first_hook >=
				block->hooks_size)
		count--;
	return count;
}

const struct ehprof_sample *heap_blocks_keep(struct heap_blocks *self,
					     const struct ehprof_sample *sample)
{
	struct heap_block *block = map_get(&self->blocks, sample->weight);
	const struct ehprof_sample *counted;
	struct ehprof_sample *copy;

	if (!block || block->stack)
		return NULL;
	copy = copy_sample(self, sample, count_hooks(sample, block));
	if (block->is_live)
		block->stack = get_stack(self, copy);
	counted = block->is_new ? weigh(copy, block) : NULL;
	if (!block->is_live)
		remove_block(self, block);
	return counted;
}

void heap_blocks_meet_stacks(struct heap_blocks *self)
{
	map_for_each(slot, &self->stacks)
		self->meet(self->context,
			   &((struct block_stack *)slot->pointer)->sample);
}

static int oldest_first(const void *one, const void *other)
{
	const struct heap_block *a = *(struct heap_block *const *)one;
	const struct heap_block *b = *(struct heap_block *const *)other;

	return COMPARE(a->time_ns, b->time_ns)			 ?:
		       COMPARE((uint32_t)a->id, (uint32_t)b->id) ?:
		       COMPARE(a->id, b->id);
}

/* The low half of an id is the serial, which a child inherits with the block. */
static bool is_inherited(const struct heap_block *block,
			 const struct heap_block *before)
{
	return before && before->time_ns == block->time_ns &&
	       (uint32_t)before->id == (uint32_t)block->id &&
	       before->size == block->size;
}

void heap_blocks_list(struct heap_blocks *self, sample_fn *each, void *context)
{
	AUTO_VEC VEC(struct heap_block *) list = { 0 };
	const struct heap_block *before = NULL;

	map_for_each(slot, &self->blocks) {
		struct heap_block *block = slot->pointer;

		if (block->stack &&
		    block->stack->sample.exec_id >=
			    map_get_number(&self->programs,
					   block->stack->sample.pid))
			vec_push(&list, block);
	}
	vec_sort(&list, oldest_first);
	vec_for_each(at, &list) {
		const struct heap_block *block = *at;

		if (!is_inherited(block, before))
			each(context,
			     weigh(copy_sample(self, &block->stack->sample, 0),
				   block));
		before = block;
	}
}
