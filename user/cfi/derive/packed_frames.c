// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A frame is a mask of the words in which it differs from an unknown one, and then
 * those words. Most are a small offset, and take one byte.
 */
#include "cfi/derive/packed_frames.h"

#define NR_WORDS (sizeof(struct frame) / sizeof(int32_t))
#define MASK_BYTES ((NR_WORDS + 7) / 8)
#define SLOT_BYTES 4
/* Any other byte is the word itself, counted in slots. */
#define WORD_FOLLOWS INT8_MAX
#define FIRST_INDEX_SIZE 32

union frame_words {
	struct frame frame;
	int32_t words[NR_WORDS];
};

static size_t pack(const struct frame *frame, uint8_t *out)
{
	const union frame_words given = { *frame },
				blank = { frame_unknown(0) };
	uint8_t *at = out + MASK_BYTES;

	memset(out, 0, MASK_BYTES);
	for (size_t i = 0; i < NR_WORDS; i++) {
		int32_t word = given.words[i], slots = word / SLOT_BYTES;

		if (word == blank.words[i])
			continue;
		out[i / 8] |= (uint8_t)(1u << i % 8);
		if (slots * SLOT_BYTES == word && slots >= INT8_MIN &&
		    slots < WORD_FOLLOWS) {
			*at++ = (uint8_t)slots;
		} else {
			*at++ = WORD_FOLLOWS;
			at = mempcpy(at, &word, sizeof(word));
		}
	}
	return (size_t)(at - out);
}

struct frame packed_frames_get(const struct packed_frames *set, size_t number)
{
	const uint8_t *mask = set->bytes.items + set->starts.items[number - 1];
	union frame_words found = { frame_unknown(0) };
	const uint8_t *at = mask + MASK_BYTES;

	for (size_t i = 0; i < NR_WORDS; i++) {
		if (!(mask[i / 8] >> i % 8 & 1))
			continue;
		found.words[i] = (int8_t)*at * SLOT_BYTES;
		if (*at++ == WORD_FOLLOWS) {
			memcpy(&found.words[i], at, sizeof(found.words[i]));
			at += sizeof(found.words[i]);
		}
	}
	return found.frame;
}

static size_t size_of(const struct packed_frames *set, size_t number)
{
	return (number < set->starts.count ? set->starts.items[number] :
					     set->bytes.count) -
	       set->starts.items[number - 1];
}

/* Where the number of a packed frame is, or belongs. */
static uint16_t *index_slot(const struct packed_frames *set,
			    const uint8_t *packed, size_t size)
{
	for (size_t at = (size_t)hash_bytes(packed, size, 0);; at++) {
		uint16_t *slot = &set->index[at & (set->index_size - 1)];

		if (!*slot ||
		    (size_of(set, *slot) == size &&
		     !memcmp(set->bytes.items + set->starts.items[*slot - 1],
			     packed, size)))
			return slot;
	}
}

static void grow_index(struct packed_frames *set)
{
	free(set->index);
	set->index_size = MAX(set->index_size * 2, FIRST_INDEX_SIZE);
	set->index = xcalloc(set->index_size, sizeof(*set->index));
	for (size_t i = 0; i < set->starts.count; i++)
		*index_slot(set, set->bytes.items + set->starts.items[i],
			    size_of(set, i + 1)) = (uint16_t)(i + 1);
}

size_t packed_frames_add(struct packed_frames *set, const struct frame *frame,
			 uint16_t limit)
{
	uint8_t packed[MASK_BYTES + NR_WORDS * (1 + sizeof(int32_t))];
	size_t size = pack(frame, packed);
	uint16_t *slot;

	if (set->starts.count >= set->index_size / 8 * 5)
		grow_index(set);
	slot = index_slot(set, packed, size);
	if (!*slot && set->starts.count < limit) {
		vec_push(&set->starts, (uint32_t)set->bytes.count);
		vec_append(&set->bytes, packed, size);
		*slot = (uint16_t)set->starts.count;
	}
	return *slot;
}

size_t packed_frames_bytes(const struct packed_frames *set)
{
	return set->bytes.count + set->starts.count * sizeof(uint32_t) +
	       set->index_size * sizeof(*set->index);
}

void packed_frames_free(struct packed_frames *set)
{
	vec_free(&set->bytes);
	vec_free(&set->starts);
	free(TAKE(set->index));
	set->index_size = 0;
}
