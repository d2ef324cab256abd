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

struct flame {
	struct stack_totals stacks;
	int64_t *before; /* the sum of the stacks before each, then of all */
	VEC(struct box) path; /* from the root box to the selected one */
	uint32_t zoom; /* the depth of the box on the path that fills the width */
};

/* Takes the place of @old, which may be NULL, as far as it still exists. */
void flame_init(struct flame *flame, const struct view *view,
		const struct flame *old);
void flame_free(struct flame *flame);

int64_t flame_value(const struct flame *flame, struct box box);
/* The name of the box of everything is "all". */
const struct name *flame_name(const struct flame *flame, struct box box);
bool flame_is_inlined(const struct flame *flame, struct box box);
struct box flame_selected(const struct flame *flame);
/* The child of @parent that has @stack, which must go deeper than @parent. */
struct box flame_child(const struct flame *flame, struct box parent,
		       size_t stack);
/* The first stack of @box that goes deeper, or its last if none does. */
size_t flame_first_deeper(const struct flame *flame, struct box box);

void flame_up(struct flame *flame);
/* To the widest child. */
void flame_down(struct flame *flame);
/* Along the row, within the zoomed box. @step is -1 or 1. */
void flame_sideways(struct flame *flame, int step);
/* Selects the widest box of a name in the stacks' list, and zooms out. */
void flame_find(struct flame *flame, const struct name *name);

#endif
