// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the entries of an array by their hashes, with linear probing. */
#include "util/hash_index.h"

#define FIRST_CAPACITY 32

void hash_index_grow(struct hash_index *index)
{
	uint32_t capacity = MAX(index->capacity * 2, FIRST_CAPACITY);
	struct index_slot *slots = xcalloc(capacity, sizeof(*slots));

	for (uint32_t i = 0, count = index->capacity; i < count; i++) {
		struct index_slot old = index->slots[i];
		uint32_t at = old.hash;

		if (!old.number)
			continue;
		while (slots[at & (capacity - 1)].number)
			at++;
		slots[at & (capacity - 1)] = old;
	}
	free(index->slots);
	index->slots = slots;
	index->capacity = capacity;
}

void hash_index_free(struct hash_index *index)
{
	free(index->slots);
	memset(index, 0, sizeof(*index));
}
