/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Growable arrays of any type. All zero is an empty one. */
#ifndef EHPROF_UTIL_VEC_H
#define EHPROF_UTIL_VEC_H

#include "util/memory.h"

#define VEC(type)                        \
	struct {                         \
		__typeof__(type) *items; \
		size_t count, capacity;  \
	}

/* The size of an item, which may well be a pointer. */
#define vec_item_size(vec) sizeof(__typeof__(*(vec)->items))

/* Makes room for @more items past the count. Pointers to items go stale. */
#define vec_reserve(vec, more)                                               \
	((void)((vec)->items && (vec)->capacity - (vec)->count >= (more) ?   \
			NULL :                                               \
			((vec)->items = vec_grow((vec)->items, (vec)->count, \
						 (more), &(vec)->capacity,   \
						 vec_item_size(vec)))))

/* The value is computed first, so it may come from the same array. */
#define vec_push(vec, ...)                                       \
	do {                                                     \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__; \
		vec_reserve(vec, 1);                             \
		(vec)->items[(vec)->count++] = pushed_;          \
	} while (0)

#define vec_append(vec, source, number)                       \
	do {                                                  \
		size_t number_ = (number);                    \
		if (!number_)                                 \
			break;                                \
		vec_reserve(vec, number_);                    \
		memcpy((vec)->items + (vec)->count, (source), \
		       vec_item_size(vec) * number_);         \
		(vec)->count += number_;                      \
	} while (0)

/* Removes each item that equals @value, and keeps the order of the rest. */
#define vec_remove(vec, value)                                             \
	do {                                                               \
		size_t kept_ = 0;                                          \
		for (size_t at_ = 0; at_ < (vec)->count; at_++)            \
			if ((vec)->items[at_] != (value))                  \
				(vec)->items[kept_++] = (vec)->items[at_]; \
		(vec)->count = kept_;                                      \
	} while (0)

#define vec_sort(vec, compare)                                                \
	((vec)->count ? qsort((vec)->items, (vec)->count, vec_item_size(vec), \
			      (compare)) :                                    \
			(void)0)

#define vec_free(vec)                               \
	do {                                        \
		free((vec)->items);                 \
		(vec)->items = NULL;                \
		(vec)->count = (vec)->capacity = 0; \
	} while (0)

/* Declares @item as a pointer to each item in turn. */
#define vec_for_each(item, vec)                              \
	for (__typeof__(*(vec)->items) *item = (vec)->items; \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

/* Likewise for @number items, from the index @first. */
#define vec_for_each_in(item, vec, first, number)                            \
	for (const __typeof__(*(vec)->items) *item = (vec)->items + (first); \
	     (item) < (vec)->items + (first) + (number); (item)++)

/*
 * How many items at the start meet @condition, in which @item points to one. It
 * is a binary search, so no later item may meet it.
 */
#define vec_count_while(item, vec, condition)                       \
	__extension__({                                             \
		size_t low_ = 0, high_ = (vec)->count;              \
		while (low_ < high_) {                              \
			size_t middle_ = low_ + (high_ - low_) / 2; \
			__typeof__(*(vec)->items) *(item) =         \
				&(vec)->items[middle_];             \
			if (condition)                              \
				low_ = middle_ + 1;                 \
			else                                        \
				high_ = middle_;                    \
		}                                                   \
		low_;                                               \
	})

/* For a local: the items are a VEC's first member. */
#define AUTO_VEC AUTO_FREE

void *vec_grow(void *items, size_t count, size_t more, size_t *capacity,
	       size_t item_size);

/* For comparison functions: -1, 0 or 1. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

#endif
