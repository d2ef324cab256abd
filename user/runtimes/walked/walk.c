// SPDX-License-Identifier: GPL-2.0-or-later
/* What a walker sees of a sample, and how it adds frames. */
#include "runtimes/walked/walked_names.h"
#include "runtimes/walker_ops.h"

enum ehprof_stop_reason walk_read_stack(struct walk *walk, uint64_t address,
					uint64_t *value)
{
	const struct ehprof_stack_copy *copy = walk->copy;
	const uint8_t *at = (const uint8_t *)(copy + 1);
	uint64_t copy_start = 0;

	for (unsigned int i = 0; i < copy->nr_segments; i++) {
		const struct ehprof_segment *segment = (const void *)at;
		uint64_t offset = address - segment->address;

		at += sizeof(*segment);
		if (i <= copy->last_stack)
			copy_start = segment->address;
		if (offset < segment->size &&
		    segment->size - offset >= sizeof(*value)) {
			memcpy(value, at + offset, sizeof(*value));
			return EHPROF_STOP_NONE;
		}
		at += segment->size;
	}
	walk->missing_address = address;
	return address >= copy_start && address < copy->copy_end ?
		       EHPROF_STOP_UNREADABLE :
		       EHPROF_STOP_COPY_SHORT;
}

uint64_t walk_frame_at(const struct walk *walk, uint64_t address)
{
	for (size_t i = 0; i < walk->nr_mappings; i++)
		if (address >= walk->mappings[i].start &&
		    address < walk->mappings[i].end)
			return address + walk->mappings[i].bias;
	return 0;
}

bool walk_is_generated(const struct walk *walk, uint64_t address)
{
	uint64_t frame = walk_frame_at(walk, address);

	if (!(frame & EHPROF_FRAME_IN_DSO))
		return frame;
	return (EHPROF_FRAME_ID(frame) == walk->dso->id ||
		EHPROF_FRAME_ID(frame) == walk->twin_id) &&
	       code_ranges_holds(&walk->dso->code, EHPROF_FRAME_OFFSET(frame));
}

enum ehprof_stop_reason
walk_add(struct walk *walk, const struct source_frame *functions, size_t count)
{
	if (walk->nr_frames >= EHPROF_MAX_USER_FRAMES ||
	    count > WALK_MAX_INLINED)
		return EHPROF_STOP_TOO_DEEP;
	if (count)
		walk->frames[walk->nr_frames++] = walked_names_add(
			walk->names, functions, count, walk->batch_ns);
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason walk_add_address(struct walk *walk, uint64_t address)
{
	uint64_t frame = walk_frame_at(walk, address);

	if (walk->nr_frames >= EHPROF_MAX_USER_FRAMES)
		return EHPROF_STOP_TOO_DEEP;
	if (!frame)
		return EHPROF_STOP_NO_MAPPING;
	walk->frames[walk->nr_frames++] = frame;
	return EHPROF_STOP_NONE;
}
