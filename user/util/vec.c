// SPDX-License-Identifier: GPL-2.0-or-later
/* Growable arrays of any type. */
#include "util/vec.h"

void *vec_grow(void *items, size_t count, size_t more, size_t *capacity,
	       size_t item_size)
{
	size_t needed = more > SIZE_MAX - count ? SIZE_MAX : count + more;
	size_t grown = *capacity + *capacity / 2 + 4;

	*capacity = MAX(needed, grown);
	return xreallocarray(items, *capacity, item_size);
}
