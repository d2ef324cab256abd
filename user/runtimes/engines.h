/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The runtimes that generate code, and the flags that make it readable. */
#ifndef EHPROF_RUNTIMES_ENGINES_H
#define EHPROF_RUNTIMES_ENGINES_H

#include "elf/object.h"

/* Advice for a process of that runtime, or NULL if @obj holds none. */
const char *engine_hint(struct object *obj);

#endif
