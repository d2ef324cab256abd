/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The four values of a heap profile, which are Go's. The first two add up over
 * time. The others hold at the profile's end, and their times say when the blocks
 * were allocated, which can be before its start.
 */
#ifndef EHPROF_PROFILE_HEAP_VALUES_H
#define EHPROF_PROFILE_HEAP_VALUES_H

#include "profile/profile.h"

enum heap_value {
	HEAP_ALLOC_OBJECTS,
	HEAP_ALLOC_SPACE,
	HEAP_INUSE_OBJECTS,
	HEAP_INUSE_SPACE,
	HEAP_NR_VALUES
};

/* Gives a profile with these types, and no samples. */
struct profile *heap_profile_new(uint32_t rate);
/* Takes two profiles of objects and bytes. The result has the times of the first. */
struct profile *heap_profile_join(struct profile *allocated,
				  struct profile *in_use, uint32_t rate);
bool profile_is_heap(const struct profile *profile);
/*
 * Copies the samples that are set in @keep, or all if it is NULL, with the value at
 * @first and the next. The other two are zero.
 */
struct profile *heap_profile_half(const struct profile *profile,
				  const bool *keep, enum heap_value first);
/* A copy that has only the first two types. */
struct profile *heap_profile_allocations(const struct profile *profile);

#endif
