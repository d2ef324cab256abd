/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A hash table from 64-bit keys to a pointer or a number. All zero is empty.
 * Longer keys go in by their hash, and a function tells equal ones apart.
 */
#ifndef EHPROF_UTIL_MAP_H
#define EHPROF_UTIL_MAP_H

#include "util/memory.h"

/* A value of 0 or NULL marks a free slot, and so cannot be stored. */
struct map_slot {
	uint64_t key;
	union {
		uintptr_t number;
		void *pointer;
	};
};

struct map {
	struct map_slot *slots;
	size_t count, capacity;
};

#define AUTO_MAP CLEANUP(map_free)

void map_free(struct map *map);
/* Makes room for more than @count entries in all. */
void map_reserve(struct map *map, size_t count);

/* Where the search for @key starts. It needs no 64-bit product, for boards. */
static inline size_t map_home(const struct map *map, uint64_t key)
{
	uint32_t hash = ((uint32_t)key + (uint32_t)(key >> 32) * 0x85ebca6b) *
			0x9e3779b1;

	return (hash ^ hash >> 16) & (map->capacity - 1);
}

/* Each of these three gives NULL or 0 if @key is absent. */
static inline struct map_slot *map_slot_of(const struct map *map, uint64_t key)
{
	if (!map->count)
		return NULL;
	for (size_t at = map_home(map, key); map->slots[at].number;
	     at = (at + 1) & (map->capacity - 1))
		if (map->slots[at].key == key)
			return &map->slots[at];
	return NULL;
}

static inline void *map_get(const struct map *map, uint64_t key)
{
	const struct map_slot *slot = map_slot_of(map, key);

	return slot ? slot->pointer : NULL;
}

static inline uintptr_t map_get_number(const struct map *map, uint64_t key)
{
	const struct map_slot *slot = map_slot_of(map, key);

	return slot ? slot->number : 0;
}

/* Each replaces the value that @key had. */
void map_put(struct map *map, uint64_t key, void *pointer);
void map_put_number(struct map *map, uint64_t key, uintptr_t number);
void map_remove(struct map *map, uint64_t key);

typedef bool map_equal_fn(const struct map_slot *slot, const void *wanted);

/* The slot with @hash that @equal accepts, or NULL. */
struct map_slot *map_find(const struct map *map, uint64_t hash,
			  map_equal_fn *equal, const void *wanted);
/* A new slot beside any others with @hash. The caller must set its value. */
struct map_slot *map_add(struct map *map, uint64_t hash);
/* map_find() or else map_add(), after which the value is 0 and must be set. */
struct map_slot *map_slot_for(struct map *map, uint64_t hash,
			      map_equal_fn *equal, const void *wanted);
void map_remove_slot(struct map *map, struct map_slot *slot);

static inline struct map_slot *map_next(const struct map *map,
					struct map_slot *slot)
{
	size_t at = slot ? (size_t)(slot - map->slots) + 1 : 0;

	for (; at < map->capacity; at++)
		if (map->slots[at].number)
			return &map->slots[at];
	return NULL;
}

/* Declares @slot. The map must not change meanwhile. */
#define map_for_each(slot, map)                                      \
	for (struct map_slot * (slot) = map_next(map, NULL); (slot); \
	     (slot) = map_next(map, slot))

/* Fast, and not for storage. Chain several parts through @seed. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

/* Adds one more word to a hash. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
	return hash ^ hash >> 32;
}

#endif
