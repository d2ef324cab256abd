// SPDX-License-Identifier: GPL-2.0-or-later
/* Errors as values. */
#include "util/error.h"

#include <errno.h>
#include <stdio.h>

#include "util/text.h"

static struct error *wrap(char *message, int code, int status)
{
	struct error err = { message, code, status };

	return xmemdup(&err, sizeof(err));
}

struct error *error_new(const char *format, ...)
{
	return wrap(FORMAT_ARGUMENTS(format), 0, EXIT_FAILURE);
}

struct error *error_from_errno(const char *format, ...)
{
	int code = errno;
	AUTO_FREE char *text = FORMAT_ARGUMENTS(format);

	return wrap(xasprintf("%s: %s", text, strerror(code)), code,
		    EXIT_FAILURE);
}

struct error *error_usage(const char *format, ...)
{
	return wrap(FORMAT_ARGUMENTS(format), 0, EXIT_USAGE);
}

struct error *error_not_built(const char *what, const char *feature)
{
	return error_new("this build has no %s: rebuild with 'make WITH_%s=1'",
			 what, feature);
}

struct error *error_context(struct error *err, const char *format, ...)
{
	AUTO_FREE char *context = NULL;
	AUTO_FREE char *cause = NULL;

	if (!err)
		return NULL;
	context = FORMAT_ARGUMENTS(format);
	cause = err->message;
	err->message = xasprintf("%s: %s", context, cause);
	return err;
}

struct error *error_first(struct error *first, struct error *second)
{
	if (!first)
		return second;
	error_free(second);
	return first;
}

void error_free(struct error *err)
{
	if (err)
		free(err->message);
	free(err);
}

int error_report(struct error *err)
{
	AUTO_FREE char *line = NULL;
	int status;

	if (!err)
		return 0;
	line = text_printable(err->message);
	fprintf(stderr, "ehprof: %s\n", line);
	status = err->status;
	error_free(err);
	return status;
}
