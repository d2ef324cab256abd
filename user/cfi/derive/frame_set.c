// SPDX-License-Identifier: GPL-2.0-or-later
/* Compares frames, and stores each distinct one once. */
#include "cfi/derive/frame_state.h"

#define FRAME_WORDS (sizeof(struct frame) / sizeof(frame_word))

/* A board's memcmp() goes byte by byte, and its CPU multiplies 32 bits. */
typedef uint32_t __attribute__((may_alias)) frame_word;

bool frame_equal(const struct frame *frame, const struct frame *other)
{
	const frame_word *a = (const void *)frame, *b = (const void *)other;

	UNROLL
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

	UNROLL
	for (size_t i = 0; i < FRAME_WORDS; i++)
		hash = ((hash << 15 | hash >> 17) ^ words[i]) * 0x9e3779b1u;
	/* A product's low bits are its weakest, and an index takes those. */
	return hash ^ hash >> 16;
}

size_t frame_set_add(struct frame_set *set, const struct frame *frame,
		     size_t limit)
{
	uint32_t hash = frame_hash(frame);
	struct index_slot *slot;

	hash_index_for_each(slot, &set->numbers, hash)
		if (frame_equal(&set->frames.items[slot->number], frame))
			return slot->number;
	if (!set->frames.count)
		vec_push(&set->frames, frame_unknown(0));
	if (set->frames.count > limit)
		return 0;
	vec_push(&set->frames, *frame);
	return hash_index_fill(&set->numbers, slot, hash,
			       set->frames.count - 1);
}

void frame_set_free(struct frame_set *set)
{
	vec_free(&set->frames);
	hash_index_free(&set->numbers);
}
