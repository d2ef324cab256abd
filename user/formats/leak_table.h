/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The leak view of a heap profile. */
#ifndef EHPROF_FORMATS_LEAK_TABLE_H
#define EHPROF_FORMATS_LEAK_TABLE_H

#include "profile/frame_names.h"
#include "util/buf.h"

/*
 * Adds what was allocated during the recording and is still in use, by stack and
 * with its age: at most @limit rows, or all if it is 0. Adds nothing if there is none.
 */
void leak_table_add(struct buf *out, const struct profile *profile,
		    const struct frame_names *names, size_t limit,
		    const char *before);

#endif
