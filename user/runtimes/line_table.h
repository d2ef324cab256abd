/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of each position in a function, for a struct interp_code's @lines. */
#ifndef EHPROF_RUNTIMES_LINE_TABLE_H
#define EHPROF_RUNTIMES_LINE_TABLE_H

#include <stdint.h>

#include "util/buf.h"

/* It holds from @position up to that of the next row. */
struct line_row {
	uint32_t position, line;
	const char *
		text; /* the runtime's own; never NULL in a row that is found */
};

/* Rows are added in the order of their positions, which may wrap. The last is the end. */
void line_table_add(struct buf *table, const struct line_row *row);
bool line_table_find(const struct buf *table, uint32_t position,
		     struct line_row *out);

#endif
