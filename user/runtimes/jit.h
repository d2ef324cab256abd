/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows the files in which one process names its generated code. */
#ifndef EHPROF_RUNTIMES_JIT_H
#define EHPROF_RUNTIMES_JIT_H

#include <sys/types.h>

#include "runtimes/jit_names.h"

struct jit;

struct jit *jit_new(pid_t pid);
void jit_free(struct jit *jit);
struct jit_names *jit_names(struct jit *jit);

/*
 * Reads what has been added to the files, and keeps no descriptor. It may
 * block, and one thread at a time calls it. Returns advice, or NULL.
 */
const char *jit_refresh(struct jit *jit);

#endif
