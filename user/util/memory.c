// SPDX-License-Identifier: GPL-2.0-or-later
/* Allocation that cannot fail, and scope cleanup. */
#include "util/memory.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#define LARGE_BYTES (16U << 10)
#define MUSL_MMAP_THRESHOLD (128U << 10)

static bool maps_large_blocks;

/* glibc's heap can be trimmed instead. */
void memory_map_large_blocks(void)
{
#ifndef __GLIBC__
	maps_large_blocks = true;
#endif
}

/*
 * musl keeps the pages of a freed block that is below its threshold. One above has
 * a mapping of its own, in which only the pages that are used cost memory.
 */
static size_t to_ask_for(size_t size)
{
	if (maps_large_blocks && size >= LARGE_BYTES)
		return MAX(size, MUSL_MMAP_THRESHOLD);
	return MAX(size, 1);
}

static void *checked(void *memory)
{
	if (!memory) {
		fputs("ehprof: out of memory\n", stderr);
		_exit(EXIT_FAILURE);
	}
	return memory;
}

void free_at(void *local)
{
	free(*(void **)local);
}

void close_at(int *fd)
{
	int saved = errno;

	if (*fd >= 0)
		close(*fd);
	*fd = -1;
	errno = saved;
}

void *xmalloc(size_t size)
{
	return checked(malloc(to_ask_for(size)));
}

void *xcalloc(size_t count, size_t size)
{
	if (size && count > SIZE_MAX / size)
		return checked(NULL);
	return checked(calloc(1, to_ask_for(count * size)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	if (size && count > SIZE_MAX / size)
		return checked(NULL);
	return checked(realloc(old, to_ask_for(count * size)));
}

void *xmemdup(const void *bytes, size_t size)
{
	void *copy = xmalloc(size);

	if (size)
		memcpy(copy, bytes, size);
	return copy;
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xstrndup(const char *text, size_t length)
{
	return checked(strndup(text, length));
}

char *xvasprintf(const char *format, va_list args)
{
	char *text;

	return checked(vasprintf(&text, format, args) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	return FORMAT_ARGUMENTS(format);
}
