/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Allocation that cannot fail, and scope cleanup. Running out of memory ends
 * the program, so any size that comes from input must be bounded first.
 */
#ifndef EHPROF_UTIL_MEMORY_H
#define EHPROF_UTIL_MEMORY_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#ifndef MIN
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#endif
#define container_of(pointer, type, member) \
	((type *)((char *)(pointer)-offsetof(type, member)))

#define PRINTF_LIKE(at, first) __attribute__((format(printf, at, first)))
/* Before a hot loop of a fixed and small length, unless the build is for size. */
#if __GNUC__ >= 8 && !defined(__OPTIMIZE_SIZE__)
#define UNROLL _Pragma("GCC unroll 20")
#else
#define UNROLL
#endif
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_at)
#define AUTO_CLOSE CLEANUP(close_at)

/* Defines function_at(), so that CLEANUP(function_at) releases a local. */
#define DEFINE_CLEANUP(type, function)                            \
	static inline __attribute__((unused)) void function##_at( \
		__typeof__(type) *local)                          \
	{                                                         \
		function(*local);                                 \
	}

/* Moves a pointer out of a local that has a cleanup. */
#define TAKE(pointer)                                   \
	__extension__({                                 \
		__typeof__(pointer) taken_ = (pointer); \
		(pointer) = NULL;                       \
		taken_;                                 \
	})

void free_at(void *local);
void close_at(int *fd);

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

void *xmalloc(size_t size);
void *xcalloc(size_t count, size_t size);
void *xreallocarray(void *old, size_t count, size_t size);
void *xmemdup(const void *bytes, size_t size);
char *xstrdup(const char *text);
char *xstrndup(const char *text, size_t length);
char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);
char *xvasprintf(const char *format, va_list args) PRINTF_LIKE(1, 0);

/* xasprintf() of a variadic function's own @format and arguments. */
#define FORMAT_ARGUMENTS(format)                   \
	__extension__({                            \
		va_list args_;                     \
		char *text_;                       \
		va_start(args_, format);           \
		text_ = xvasprintf(format, args_); \
		va_end(args_);                     \
		text_;                             \
	})

/* From now on a large block gives its pages back when it is freed. Before any thread. */
void memory_map_large_blocks(void);

#endif
