/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The live view in a terminal: its state, and the drawing of it. */
#ifndef EHPROF_TOP_TOP_H
#define EHPROF_TOP_TOP_H

#include "profile/totals.h"
#include "top/flame_cursor.h"
#include "top/top_input.h"

/* The title above, and the selection and the keys below. */
#define TOP_MARGIN_ROWS 3

enum top_page {
	PAGE_TABLE,
	PAGE_GRAPH
};

struct top {
	struct top_input *input;
	struct profile *profile;
	struct view view;
	struct flame_cursor flame;
	struct totals totals;
	VEC(const struct total *) rows; /* those that match the search */
	size_t row, first_row;
	uint32_t first_depth;

	enum top_page page;
	enum totals_order order;
	struct buf search;
	bool live, paused, typing, helping, colour;
};

/* Takes over the terminal until the user quits. */
struct error *top_run(struct top_input *input);

void top_draw_init_colours(struct top *top);
/* Scrolls to the selection as it draws. */
void top_draw(struct top *top);

static inline bool top_matches(const struct top *top, const struct name *name)
{
	return top->search.size && strcasestr(name->text, top->search.data);
}

#endif
