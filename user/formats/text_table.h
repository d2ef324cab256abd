/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the text reports share. Each appends to @out. */
#ifndef EHPROF_FORMATS_TEXT_TABLE_H
#define EHPROF_FORMATS_TEXT_TABLE_H

#include "profile/totals.h"

/* The first line: the totals, and how much was lost or truncated. */
void text_table_add_summary(struct buf *out, const struct view *view);
/* The headings of an amount's two columns, such as "SELF" and "SELF%". */
void text_table_add_heading(struct buf *out, const struct view *view,
			    const char *heading);
/* An amount, and its share of @whole or, in a comparison, its change. */
void text_table_add_amount(struct buf *out, const struct view *view,
			   int64_t value, int64_t base, int64_t whole);
/* The self and total amounts of @row. */
void text_table_add_sums(struct buf *out, const struct view *view,
			 const struct total *row, int64_t whole);
/* A function's name and the end of its row. */
void text_table_add_function(struct buf *out, const struct name *name);

static inline size_t text_table_rows(size_t count, size_t limit)
{
	return limit ? MIN(limit, count) : count;
}

/* Says so if @limit has cut a table of @count @things. */
void text_table_add_footer(struct buf *out, size_t count, size_t limit,
			   const char *things);

#endif
