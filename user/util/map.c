// SPDX-License-Identifier: GPL-2.0-or-later
/* A hash table with linear probing. */
#include "util/map.h"

static inline uint64_t word_at(const char *bytes)
{
	uint64_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
	const char *at = bytes, *end = at + size;
	uint64_t hash = hash_mix(seed, size), tail = 0;

	if (size < sizeof(tail)) {
		while (size)
			tail = tail << 8 | (unsigned char)at[--size];
		return hash_mix(hash_mix(hash, tail), 0);
	}
	for (; end - at > 8; at += 8)
		hash = hash_mix(hash, word_at(at));
	/* The last word overlaps the one before it. */
	return hash_mix(hash_mix(hash, word_at(end - 8)), 0);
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
	for (size_t at = map_home(map, hash); map->slots[at].number;
	     at = after(map, at)) {
		struct map_slot *slot = &map->slots[at];

		if (slot->key == hash && (!equal || equal(slot, wanted)))
			return slot;
	}
	return NULL;
}

static struct map_slot *free_slot(const struct map *map, uint64_t key)
{
	size_t at = map_home(map, key);

	while (map->slots[at].number)
		at = after(map, at);
	return &map->slots[at];
}

static bool is_full(size_t count, size_t capacity)
{
	return count >= capacity / 8 * 5;
}

void map_reserve(struct map *map, size_t count)
{
	struct map old = *map;

	if (!is_full(count, map->capacity))
		return;
	while (is_full(count, map->capacity))
		map->capacity = map->capacity ? map->capacity * 2 : 8;
	map->slots = xcalloc(map->capacity, sizeof(*map->slots));
	for (size_t i = 0; i < old.capacity; i++)
		if (old.slots[i].number)
			*free_slot(map, old.slots[i].key) = old.slots[i];
	free(old.slots);
}

struct map_slot *map_add(struct map *map, uint64_t hash)
{
	struct map_slot *slot;

	if (is_full(map->count, map->capacity))
		map_reserve(map, map->count);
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
		size_t home = map_home(map, map->slots[at].key);

		if (((at - home) & mask) >= ((at - gap) & mask)) {
			map->slots[gap] = map->slots[at];
			gap = at;
		}
	}
	map->slots[gap].number = 0;
	map->count--;
}

struct map_slot *map_slot_for(struct map *map, uint64_t hash,
			      map_equal_fn *equal, const void *wanted)
{
	return map_find(map, hash, equal, wanted) ?: map_add(map, hash);
}

static struct map_slot *slot_of(struct map *map, uint64_t key)
{
	return map_slot_of(map, key) ?: map_add(map, key);
}

void map_put_number(struct map *map, uint64_t key, uintptr_t number)
{
	slot_of(map, key)->number = number;
}

void map_put(struct map *map, uint64_t key, void *pointer)
{
	slot_of(map, key)->pointer = pointer;
}

void map_remove(struct map *map, uint64_t key)
{
	struct map_slot *slot = map_slot_of(map, key);

	if (slot)
		map_remove_slot(map, slot);
}
