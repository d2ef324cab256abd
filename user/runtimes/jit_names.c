// SPDX-License-Identifier: GPL-2.0-or-later
/* A tree of ranges that do not overlap, in which the newest wins. */
#include "runtimes/jit_names.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "util/thread.h"

/* A node of the tree, and what malloc adds to it and to the range. */
#define OVERHEAD_BYTES 48

struct range {
	uint64_t start, last;
	char name[];
};

struct jit_names {
	pthread_mutex_t lock;
	void *tree;
	size_t bytes;
	bool overflowed;
};

struct jit_names *jit_names_new(void)
{
	struct jit_names *names = xcalloc(1, sizeof(*names));

	pthread_mutex_init(&names->lock, NULL);
	return names;
}

void jit_names_free(struct jit_names *names)
{
	if (!names)
		return;
	tdestroy(names->tree, free);
	pthread_mutex_destroy(&names->lock);
	free(names);
}

/* Ranges that overlap are equal. */
static int compare(const void *first, const void *second)
{
	const struct range *a = first, *b = second;

	return a->last < b->start ? -1 : a->start > b->last;
}

static struct range *find(struct jit_names *names, uint64_t start,
			  uint64_t last)
{
	const struct range key = { start, last };
	struct range **node = tfind(&key, &names->tree, compare);

	return node ? *node : NULL;
}

static size_t footprint(size_t length)
{
	return sizeof(struct range) + length + OVERHEAD_BYTES;
}

void jit_names_add(struct jit_names *names, uint64_t start, uint64_t size,
		   const char *name, size_t length)
{
	uint64_t last = start + size - 1;
	struct range *range;
	LOCKED(&names->lock);

	if (!size || last < start)
		return;
	while ((range = find(names, start, last))) {
		tdelete(range, &names->tree, compare);
		names->bytes -= footprint(strlen(range->name));
		free(range);
	}
	length = strnlen(name, MIN(length, JIT_MAX_NAME));
	if (!length)
		return;
	range = xcalloc(1, sizeof(*range) + length + 1);
	range->start = start;
	range->last = last;
	memcpy(range->name, name, length);
	if (names->bytes + footprint(length) > JIT_MAX_NAMES_BYTES ||
	    !tsearch(range, &names->tree, compare)) {
		names->overflowed = true;
		free(range);
		return;
	}
	names->bytes += footprint(length);
}

bool jit_names_find(struct jit_names *names, uint64_t address, struct buf *out)
{
	const struct range *range;
	LOCKED(&names->lock);

	range = find(names, address, address);
	if (range)
		buf_add_text(out, range->name);
	return range;
}

bool jit_names_overflowed(struct jit_names *names)
{
	LOCKED(&names->lock);

	return names->overflowed;
}
