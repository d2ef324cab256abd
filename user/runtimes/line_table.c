// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps each row as its two numbers, and then its text with a NUL. */
#include "runtimes/line_table.h"

#include <string.h>

#define NUMBER_BYTES offsetof(struct line_row, text)

void line_table_add(struct buf *table, const struct line_row *row)
{
	buf_add(table, row, NUMBER_BYTES);
	buf_add_text(table, row->text ?: "");
	buf_add_char(table, '\0');
}

bool line_table_find(const struct buf *table, uint32_t position,
		     struct line_row *out)
{
	struct line_row next;

	for (size_t at = 0; at + NUMBER_BYTES < table->size; *out = next) {
		memcpy(&next, table->data + at, NUMBER_BYTES);
		if (at &&
		    position - out->position < next.position - out->position)
			return true;
		next.text = table->data + at + NUMBER_BYTES;
		at += NUMBER_BYTES + strlen(next.text) + 1;
	}
	return false;
}
