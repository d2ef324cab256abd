/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How far a symbol without a size reaches. */
#ifndef EHPROF_SYMBOLS_EXTENT_H
#define EHPROF_SYMBOLS_EXTENT_H

#include "elf/object.h"

/* False if there is a sign of another function in (@start, @address]. */
bool extent_reaches(struct object *obj, const char *name, uint64_t start,
		    uint64_t address);

#endif
