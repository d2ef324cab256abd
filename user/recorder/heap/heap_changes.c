// SPDX-License-Identifier: GPL-2.0-or-later
/* Turns the library's records into samples with a stack copy, as the module's are. */
#include "recorder/heap/heap_changes.h"

#include "recorder/heap/region_file.h"

void heap_changes_add(struct buf *changes, int kind, uint64_t id,
		      uint64_t value)
{
	const struct heap_change change = { sizeof(change), kind, id, value };

	buf_add(changes, &change, sizeof(change));
}

void heap_changes_add_block(struct buf *changes, const struct added_block *head,
			    const struct ehprof_mapping *mappings,
			    const struct buf *record)
{
	size_t mapping_bytes = head->nr_mappings * sizeof(*mappings);
	size_t size =
		(sizeof(*head) + mapping_bytes + record->size + 7) / 8 * 8;
	struct added_block *added = buf_reserve(changes, size);

	*added = *head;
	added->change =
		(struct heap_change){ (uint32_t)size, HEAP_BLOCK_ADDED };
	memcpy(mempcpy(added + 1, mappings, mapping_bytes), record->data,
	       record->size);
	buf_commit(changes, size);
}

static const struct heap_record *record_of(const struct added_block *added)
{
	return (const void *)((const struct ehprof_mapping *)(added + 1) +
			      added->nr_mappings);
}

size_t heap_change_sample_bytes(const struct heap_change *change)
{
	const struct added_block *added = (const void *)change;

	if (change->kind != HEAP_BLOCK_ADDED)
		return 0;
	return sizeof(struct ehprof_sample) + sizeof(struct ehprof_stack_copy) +
	       sizeof(struct ehprof_segment) +
	       (size_t)(record_of(added)->stack_end -
			record_of(added)->stack_start) +
	       added->nr_mappings * sizeof(struct ehprof_mapping);
}

static const struct ehprof_record *make_sample(const struct added_block *added,
					       struct buf *scratch)
{
	const struct heap_record *record = record_of(added);
	size_t size = heap_change_sample_bytes(&added->change);
	struct ehprof_sample *sample = buf_reserve(scratch, size);
	struct ehprof_stack_copy *copy = (void *)(sample + 1);
	struct ehprof_segment *segment = (void *)(copy + 1);
	struct ehprof_regs regs;

	*sample = added->sample;
	sample->record = (struct ehprof_record){ (uint32_t)size,
						 EHPROF_RECORD_SAMPLE,
						 EHPROF_SAMPLE_STACK_COPY };
	sample->weight = added->block.id;
	sample->time_ns = added->block.time_ns;
	sample->stop_reason = EHPROF_STOP_BUDGET;
	*segment = (struct ehprof_segment){
		record->stack_start, record->stack_end - record->stack_start
	};
	*copy = (struct ehprof_stack_copy){
		.nr_mappings = (uint16_t)added->nr_mappings,
		.nr_segments = 1,
		.copy_end = record->stack_end,
		.segment_bytes = (uint32_t)(sizeof(*segment) + segment->size),
	};
	record_read_regs(record, added->isa, &regs);
	regs.pointer_mask = added->pointer_mask;
	memcpy(copy->regs, &regs, sizeof(copy->regs));
	record_write_stack(record, added->isa, segment + 1);
	memcpy((char *)segment + copy->segment_bytes, added + 1,
	       added->nr_mappings * sizeof(struct ehprof_mapping));
	return &sample->record;
}

void heap_change_apply(const struct heap_change *change,
		       struct heap_blocks *blocks, struct buf *scratch,
		       record_fn *handle, void *context)
{
	const struct added_block *added = (const void *)change;

	if (change->kind == HEAP_BLOCK_RESIZED) {
		heap_blocks_resize(blocks, change->id, change->value);
	} else if (change->kind == HEAP_PROGRAM_FOUND) {
		heap_blocks_note_program(blocks, (uint32_t)change->id,
					 (uint32_t)change->value);
	} else {
		heap_blocks_add(blocks, &added->block);
		handle(context, make_sample(added, scratch));
	}
}
