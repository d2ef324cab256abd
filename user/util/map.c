// SPDX-License-Identifier: GPL-2.0-or-later
/* A hash table with linear probing. */
#include "util/map.h"

#define MULTIPLIER 0x9e3779b97f4a7c15ULL

static inline uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * MULTIPLIER;
	return hash ^ hash >> 32;
}

static inline uint64_t word_at(const char *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static inline uint64_t rotate(uint64_t word, unsigned int bits)
{
	return word << bits | word >> (64 - bits);
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
	const char *at = bytes;
	uint64_t hash = mix(seed, size), tail = 0;

	for (; size >= 32; size -= 32, at += 32) {
		hash = (hash ^ word_at(at)) * MULTIPLIER;
		hash = rotate((hash ^ word_at(at + 8)) * MULTIPLIER, 29);
		hash = (hash ^ word_at(at + 16)) * MULTIPLIER;
		hash = rotate((hash ^ word_at(at + 24)) * MULTIPLIER, 29);
	}
	for (; size >= 8; size -= 8, at += 8)
		hash = mix(hash, word_at(at));
	while (size)
		tail = tail << 8 | (unsigned char)at[--size];
	return mix(hash, tail);
}

static size_t home_of(const struct map *map, uint64_t key)
{
	return (size_t)(mix(0, key) * MULTIPLIER >> 32) & (map->capacity - 1);
}

static size_t after(const struct map *map, size_t at)
{
	return (at + 1) & (map->capacity - 1);
}

void map_free(struct map *map)
{
	free(map->slots);
	memset(map, 0, sizeof(*map));
}

struct map_slot *map_find(const struct map *map, uint64_t hash,
			  map_equal_fn *equal, const void *wanted)
{
	if (!map->count)
		return NULL;
	for (size_t at = home_of(map, hash); map->slots[at].number;
	     at = after(map, at)) {
		struct map_slot *slot = &map->slots[at];

		if (slot->key == hash && (!equal || equal(slot, wanted)))
			return slot;
	}
	return NULL;
}

static struct map_slot *free_slot(const struct map *map, uint64_t key)
{
	size_t at = home_of(map, key);

	while (map->slots[at].number)
		at = after(map, at);
	return &map->slots[at];
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->capacity = old.capacity ? old.capacity * 2 : 8;
	map->slots = xcalloc(map->capacity, sizeof(*map->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].number)
			*free_slot(map, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

struct map_slot *map_add(struct map *map, uint64_t hash)
{
	struct map_slot *slot;

	if (map->count >= map->capacity / 4 * 3)
		grow(map);
	slot = free_slot(map, hash);
	slot->key = hash;
	map->count++;
	return slot;
}

/* Closes the gap, so that no search stops short at it. */
void map_remove_slot(struct map *map, struct map_slot *slot)
{
	size_t gap = (size_t)(slot - map->slots), mask = map->capacity - 1;

	for (size_t at = after(map, gap); map->slots[at].number;
	     at = after(map, at)) {
		size_t home = home_of(map, map->slots[at].key);

		if (((at - home) & mask) >= ((at - gap) & mask)) {
			map->slots[gap] = map->slots[at];
			gap = at;
		}
	}
	map->slots[gap].number = 0;
	map->count--;
}

uintptr_t map_get_number(const struct map *map, uint64_t key)
{
	const struct map_slot *slot = map_find(map, key, NULL, NULL);

	return slot ? slot->number : 0;
}

void *map_get(const struct map *map, uint64_t key)
{
	const struct map_slot *slot = map_find(map, key, NULL, NULL);

	return slot ? slot->pointer : NULL;
}

struct map_slot *map_slot_for(struct map *map, uint64_t hash,
			      map_equal_fn *equal, const void *wanted)
{
	return map_find(map, hash, equal, wanted) ?: map_add(map, hash);
}

void map_put_number(struct map *map, uint64_t key, uintptr_t number)
{
	map_slot_for(map, key, NULL, NULL)->number = number;
}

void map_put(struct map *map, uint64_t key, void *pointer)
{
	map_slot_for(map, key, NULL, NULL)->pointer = pointer;
}

void map_remove(struct map *map, uint64_t key)
{
	struct map_slot *slot = map_find(map, key, NULL, NULL);

	if (slot)
		map_remove_slot(map, slot);
}

struct map_slot *map_next(const struct map *map, struct map_slot *slot)
{
	size_t at = slot ? (size_t)(slot - map->slots) + 1 : 0;

	for (; at < map->capacity; at++)
		if (map->slots[at].number)
			return &map->slots[at];
	return NULL;
}
