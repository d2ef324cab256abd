/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Finds the entries of an array by their hashes. It is for tables that only grow,
 * where it takes half the memory of a map and lets the caller compare in line.
 * All zero is empty.
 */
#ifndef EHPROF_UTIL_HASH_INDEX_H
#define EHPROF_UTIL_HASH_INDEX_H

#include "util/memory.h"

struct index_slot {
	uint32_t hash;
	uint32_t number; /* 0 marks a free slot */
};

struct hash_index {
	struct index_slot *slots;
	uint32_t count, capacity;
};

void hash_index_grow(struct hash_index *index);
void hash_index_free(struct hash_index *index);

static inline __attribute__((always_inline)) struct index_slot *
hash_index_probe(const struct hash_index *index, uint32_t hash, uint32_t at)
{
	for (;; at++) {
		struct index_slot *slot =
			&index->slots[at & (index->capacity - 1)];

		if (!slot->number || slot->hash == hash)
			return slot;
	}
}

/*
 * The first slot with @hash, or else a free one for hash_index_fill(). Slots from
 * earlier calls go stale.
 */
static inline struct index_slot *hash_index_first(struct hash_index *index,
						  uint32_t hash)
{
	if (index->count >= index->capacity / 8 * 5)
		hash_index_grow(index);
	return hash_index_probe(index, hash, hash);
}

/* Likewise for the one after @slot. */
static inline struct index_slot *hash_index_next(const struct hash_index *index,
						 const struct index_slot *slot)
{
	return hash_index_probe(index, slot->hash,
				(uint32_t)(slot - index->slots) + 1);
}

static inline uint32_t hash_index_fill(struct hash_index *index,
				       struct index_slot *slot, uint32_t hash,
				       size_t number)
{
	*slot = (struct index_slot){ hash, (uint32_t)number };
	index->count++;
	return slot->number;
}

/* Leaves @slot, which the caller declares, at a free one. */
#define hash_index_for_each(slot, index, hash)                       \
	for ((slot) = hash_index_first(index, hash); (slot)->number; \
	     (slot) = hash_index_next(index, slot))

#endif
