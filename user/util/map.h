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
/* NULL or 0 if absent. */
void *map_get(const struct map *map, uint64_t key);
uintptr_t map_get_number(const struct map *map, uint64_t key);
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

struct map_slot *map_next(const struct map *map, struct map_slot *slot);

/* Declares @slot. The map must not change meanwhile. */
#define map_for_each(slot, map)                                      \
	for (struct map_slot * (slot) = map_next(map, NULL); (slot); \
	     (slot) = map_next(map, slot))

/* Fast, and not for storage. Chain several parts through @seed. */
uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed);

#endif
