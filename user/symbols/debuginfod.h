/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fetches debug files from the servers in DEBUGINFOD_URLS, and no others. */
#ifndef EHPROF_SYMBOLS_DEBUGINFOD_H
#define EHPROF_SYMBOLS_DEBUGINFOD_H

#include "util/error.h"

/*
 * Sets @path, to be freed, to where the file is cached, or to NULL. A wait is
 * reported on standard error under @name, unless that is NULL.
 */
struct error *debuginfod_fetch(const char *build_id, const char *name,
			       char **path);

#endif
