// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Once malloc() is wrapped, musl 1.1.20 to 1.2.0 refuses every aligned block, and
 * its calloc() touches fresh pages, since it no longer trusts a block's header.
 * The blocks are still its own, so these do what it would have done.
 */
#include "preload.h"

/* Set in a size unless the block is a mapping of its own. */
#define IN_HEAP 1U
#define NATURAL_ALIGNMENT (4 * sizeof(size_t))

/* It lies before each block. For a mapping, @before is the offset into that. */
struct header {
	size_t before, size;
};

static struct header *header_of(char *block)
{
	return (struct header *)block - 1;
}

/* The caller has paused the counting. */
void *old_musl_memalign(size_t alignment, size_t size)
{
	struct header *whole, *rest;
	size_t gap;
	char *block;

	if (!alignment || alignment & (alignment - 1) ||
	    (alignment | size) > SIZE_MAX / 4)
		return NULL;
	block = malloc(size + (alignment > NATURAL_ALIGNMENT ? alignment : 0));
	gap = -(uintptr_t)block & (alignment - 1);
	if (!gap)
		return block;
	whole = header_of(block);
	rest = header_of(block + gap);
	rest->size = whole->size - gap;
	if (whole->size & IN_HEAP) {
		header_of(block + whole->size - IN_HEAP)->before = rest->size;
		rest->before = whole->size = gap | IN_HEAP;
		free(block);
	} else {
		rest->before = whole->before + gap;
	}
	return block + gap;
}

HOOK void *old_musl_calloc(size_t count, size_t size)
{
	char *block = malloc(size && count > SIZE_MAX / size ? SIZE_MAX :
							       count * size);

	if (block && header_of(block)->size & IN_HEAP)
		__builtin_memset(block, 0, count * size);
	return block;
}
