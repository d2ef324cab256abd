/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Fetches debug files from the servers in DEBUGINFOD_URLS, and no others. */
#ifndef EHPROF_SYMBOLS_DEBUGINFOD_H
#define EHPROF_SYMBOLS_DEBUGINFOD_H

#include "util/error.h"

/* Sets @path, to be freed, to the cached file, or to NULL if no server has it. */
struct error *debuginfod_fetch(const char *build_id, char **path);

#endif
