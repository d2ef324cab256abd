/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that describe a machine. Tests put them under another root. */
#ifndef EHPROF_CHECK_HOST_FILES_H
#define EHPROF_CHECK_HOST_FILES_H

#include <stdbool.h>

#include "util/buf.h"

struct host {
	const char *root; /* "" for the real one */
	const char *release; /* the running kernel's */
	bool privileged; /* the caller has CAP_SYS_ADMIN */
};

bool host_files_has(const struct host *sys, const char *format, ...)
	PRINTF_LIKE(2, 3);
/* Replaces @out with a file, less any gzip and final newline; false if none. */
bool host_files_read(const struct host *sys, struct buf *out,
		     const char *format, ...) PRINTF_LIKE(3, 4);
/* Whether a file can be read and holds @text. */
bool host_files_says(const struct host *sys, const char *path,
		     const char *text);
/* The command that installs the running kernel's headers, to be freed. */
char *host_files_headers_command(const struct host *sys);

#endif
