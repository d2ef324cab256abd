// SPDX-License-Identifier: GPL-2.0-or-later
/* Most words of a frame are NOWHERE or a small offset, and take one byte. */
#include "cfi/derive/packed_frames.h"

#define NR_WORDS (sizeof(struct frame) / sizeof(int32_t))
#define SLOT_BYTES 4
/* Any other byte is the word itself, counted in slots. */
#define IS_NOWHERE INT8_MIN
#define WORD_FOLLOWS INT8_MAX

static size_t pack(const struct frame *frame, int8_t *out)
{
	int32_t words[NR_WORDS];
	int8_t *at = out;

	memcpy(words, frame, sizeof(words));
	for (size_t i = 0; i < NR_WORDS; i++) {
		int32_t slots = words[i] / SLOT_BYTES;

		if (words[i] == NOWHERE) {
			*at++ = IS_NOWHERE;
		} else if (slots * SLOT_BYTES == words[i] &&
			   slots > IS_NOWHERE && slots < WORD_FOLLOWS) {
			*at++ = (int8_t)slots;
		} else {
			*at++ = WORD_FOLLOWS;
			memcpy(at, &words[i], sizeof(words[i]));
			at += sizeof(words[i]);
		}
	}
	return (size_t)(at - out);
}

struct frame packed_frames_get(const struct packed_frames *set, size_t number)
{
	const int8_t *at = set->bytes.items + set->starts.items[number - 1];
	int32_t words[NR_WORDS];
	struct frame frame;

	for (size_t i = 0; i < NR_WORDS; i++) {
		int8_t head = *at++;

		words[i] = head == IS_NOWHERE ? NOWHERE : head * SLOT_BYTES;
		if (head == WORD_FOLLOWS) {
			memcpy(&words[i], at, sizeof(words[i]));
			at += sizeof(words[i]);
		}
	}
	memcpy(&frame, words, sizeof(frame));
	return frame;
}

size_t packed_frames_add(struct packed_frames *set, const struct frame *frame,
			 size_t limit)
{
	int8_t packed[NR_WORDS * (1 + sizeof(int32_t))];
	uint32_t hash = frame_hash(frame);
	struct index_slot *slot;

	hash_index_for_each(slot, &set->numbers, hash) {
		struct frame known = packed_frames_get(set, slot->number);

		if (frame_equal(&known, frame))
			return slot->number;
	}
	if (set->starts.count >= limit)
		return 0;
	vec_push(&set->starts, (uint32_t)set->bytes.count);
	vec_append(&set->bytes, packed, pack(frame, packed));
	return hash_index_fill(&set->numbers, slot, hash, set->starts.count);
}

size_t packed_frames_bytes(const struct packed_frames *set)
{
	return set->bytes.count + set->starts.count * sizeof(uint32_t) +
	       set->numbers.capacity * sizeof(struct index_slot);
}

void packed_frames_free(struct packed_frames *set)
{
	vec_free(&set->bytes);
	vec_free(&set->starts);
	hash_index_free(&set->numbers);
}
