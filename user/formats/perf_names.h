/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finishes the demangling that a build of perf left undone. */
#ifndef EHPROF_FORMATS_PERF_NAMES_H
#define EHPROF_FORMATS_PERF_NAMES_H

#include "util/buf.h"

/* Adds @symbol to @out, as ehprof would name the function. */
void perf_name_add(struct buf *out, const char *symbol);

#endif
