// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares frames, and stores each distinct one once. */
#include "cfi/derive/frame_state.h"

#define FRAME_WORDS (sizeof(struct frame) / sizeof(frame_word))

/* A board's memcmp() goes byte by byte, and its CPU multiplies 32 bits. */
typedef uint32_t __attribute__((may_alias)) frame_word;

bool frame_equal(const struct frame *frame, const struct frame *other)
{
	const frame_word *a = (const void *)frame, *b = (const void *)other;

	for (size_t i = 0; i < FRAME_WORDS; i++) {
		if (a[i] != b[i])
			return false;
	}
	return true;
}

uint32_t frame_hash(const struct frame *frame)
{
	const frame_word *words = (const void *)frame;
	uint32_t hash = 0;

	for (size_t i = 0; i < FRAME_WORDS; i++)
		hash = ((hash << 15 | hash >> 17) ^ words[i]) * 0x9e3779b1u;
	/* A product's low bits are its weakest, and an index takes those. */
	return hash ^ hash >> 16;
}

struct wanted_frame {
	const struct frame_set *set;
	const struct frame *frame;
};

static bool is_frame(const struct map_slot *slot, const void *context)
{
	const struct wanted_frame *wanted = context;

	return frame_equal(&wanted->set->frames.items[slot->number],
			   wanted->frame);
}

size_t frame_set_add(struct frame_set *set, const struct frame *frame,
		     size_t limit)
{
	struct wanted_frame wanted = { set, frame };
	uint64_t hash = frame_hash(frame);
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
