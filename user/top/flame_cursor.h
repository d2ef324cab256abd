/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A flame graph to move through. It keeps its place by name, so that a newer
 * profile can take over.
 */
#ifndef EHPROF_TOP_FLAME_CURSOR_H
#define EHPROF_TOP_FLAME_CURSOR_H

#include "profile/stack_totals.h"

/* The stacks from @first up to @last share @depth frames. */
struct box {
	size_t first, last;
	uint32_t depth; /* 0 for the box of everything */
};

struct flame_cursor {
	struct stack_totals stacks;
	int64_t *before; /* the sum of the stacks before each, then of all */
	VEC(struct box) path; /* from the root box to the selected one */
	uint32_t zoom; /* the depth of the box on the path that fills the width */
};

/* Takes the place of @old, which may be NULL, as far as it still exists. */
void flame_cursor_init(struct flame_cursor *flame, const struct view *view,
		       const struct flame_cursor *old);
void flame_cursor_free(struct flame_cursor *flame);

int64_t flame_cursor_value(const struct flame_cursor *flame, struct box box);
/* The name of the box of everything is "all". */
const struct name *flame_cursor_name(const struct flame_cursor *flame,
				     struct box box);
bool flame_cursor_is_inlined(const struct flame_cursor *flame, struct box box);
struct box flame_cursor_selected(const struct flame_cursor *flame);
/* The child of @parent that has @stack, which must go deeper than @parent. */
struct box flame_cursor_child(const struct flame_cursor *flame,
			      struct box parent, size_t stack);
/* The first stack of @box that goes deeper, or its last if none does. */
size_t flame_cursor_first_deeper(const struct flame_cursor *flame,
				 struct box box);

void flame_cursor_up(struct flame_cursor *flame);
/* To the widest child. */
void flame_cursor_down(struct flame_cursor *flame);
/* Along the row, within the zoomed box. @step is -1 or 1. */
void flame_cursor_sideways(struct flame_cursor *flame, int step);
/* Selects the widest box of a name in the stacks' list, and zooms out. */
void flame_cursor_find(struct flame_cursor *flame, const struct name *name);

#endif
