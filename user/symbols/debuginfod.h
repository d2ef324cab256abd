/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fetches debug files from the servers in DEBUGINFOD_URLS, and no others. */
#ifndef EHPROF_SYMBOLS_DEBUGINFOD_H
#define EHPROF_SYMBOLS_DEBUGINFOD_H

#include <stdbool.h>

#include "util/error.h"

struct debuginfod_request {
	const char *build_id;
	const char *name; /* of the binary, for messages */
	bool shows_progress; /* on standard error */
	bool is_recording; /* a profile is held up, so all waits share a limit */
};

/* Sets @path, to be freed, to where the file is cached, or to NULL. */
struct error *debuginfod_fetch(const struct debuginfod_request *request,
			       char **path);

#endif
