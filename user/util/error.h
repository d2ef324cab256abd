/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Errors as values. NULL is success, and whoever handles an error frees it. */
#ifndef EHPROF_UTIL_ERROR_H
#define EHPROF_UTIL_ERROR_H

#include "util/memory.h"

#define EXIT_USAGE 2

struct error {
	char *message;
	int code; /* an errno value, or 0 */
	int status; /* to exit with */
};

#define MUST_HANDLE __attribute__((warn_unused_result))

/* Where the compiler can be told, analysis then follows only real paths. */
#if defined(__clang__) || __GNUC__ >= 5
#define NEW_ERROR MUST_HANDLE __attribute__((returns_nonnull))
#else
#define NEW_ERROR MUST_HANDLE
#endif

struct error *error_new(const char *format, ...) PRINTF_LIKE(1, 2) NEW_ERROR;
/* Adds ": " and the text for errno. */
struct error *error_from_errno(const char *format, ...)
	PRINTF_LIKE(1, 2) NEW_ERROR;
/* A mistake on the command line. */
struct error *error_usage(const char *format, ...) PRINTF_LIKE(1, 2) NEW_ERROR;
/* Says that @what needs a build with WITH_@feature=1. */
struct error *error_not_built(const char *what, const char *feature) NEW_ERROR;
/* Puts "CONTEXT: " in front. Passes NULL through. */
struct error *error_context(struct error *err, const char *format, ...)
	PRINTF_LIKE(2, 3) MUST_HANDLE;

/* Returns @first if there is one, and frees @second. Either may be NULL. */
struct error *error_first(struct error *first,
			  struct error *second) MUST_HANDLE;

void error_free(struct error *err);
/* Prints one safe line to stderr, frees @err and returns its status, or 0. */
int error_report(struct error *err);

/* Returns the error of @call from the calling function, if there is one. */
#define TRY(call)                              \
	do {                                   \
		struct error *tried_ = (call); \
		if (tried_)                    \
			return tried_;         \
	} while (0)

#endif
