/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds an exported symbol by name, in a few reads however big the object. */
#ifndef EHPROF_RUNTIMES_EXPORTS_H
#define EHPROF_RUNTIMES_EXPORTS_H

#include "elf/object.h"

struct exported {
	uint64_t address, size;
};

/* Whether @obj defines @name. @out may be NULL. */
bool exports_find(struct object *obj, const char *name, struct exported *out);

#endif
