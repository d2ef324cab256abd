/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The parts of the text report that are about waits. Each appends to @out. */
#ifndef EHPROF_FORMATS_WAIT_TABLE_H
#define EHPROF_FORMATS_WAIT_TABLE_H

#include "profile/long_waits.h"
#include "profile/totals.h"

/* The rows of @totals, with the count of their waits and the longest. */
void wait_table_add_functions(struct buf *out, const struct view *view,
			      const struct frame_names *names,
			      const struct totals *totals,
			      const struct long_waits *waits, size_t limit);
/* When each long wait began, and in which thread. */
void wait_table_add_waits(struct buf *out, const struct view *view,
			  const struct frame_names *names,
			  const struct long_waits *waits);

#endif
