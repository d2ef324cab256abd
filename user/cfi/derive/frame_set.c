// SPDX-License-Identifier: GPL-2.0-or-later
/* Stores each distinct frame once. */
#include "cfi/derive/frame_state.h"

struct wanted_frame {
	const struct frame_set *set;
	const struct frame *frame;
};

static bool is_frame(const struct map_slot *slot, const void *context)
{
	const struct wanted_frame *wanted = context;

	return !memcmp(&wanted->set->frames.items[slot->number], wanted->frame,
		       sizeof(*wanted->frame));
}

size_t frame_set_add(struct frame_set *set, const struct frame *frame,
		     size_t limit)
{
	struct wanted_frame wanted = { set, frame };
	uint64_t hash = hash_bytes(frame, sizeof(*frame), 0);
	const struct map_slot *slot =
		map_find(&set->numbers, hash, is_frame, &wanted);

	if (slot)
		return slot->number;
	if (!set->frames.count)
		vec_push(&set->frames, frame_unknown(0));
	if (set->frames.count > limit)
		return 0;
	map_add(&set->numbers, hash)->number = set->frames.count;
	vec_push(&set->frames, *frame);
	return set->frames.count - 1;
}

void frame_set_free(struct frame_set *set)
{
	vec_free(&set->frames);
	map_free(&set->numbers);
}
