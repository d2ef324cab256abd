/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Self and total amounts by function. */
#ifndef EHPROF_PROFILE_TOTALS_H
#define EHPROF_PROFILE_TOTALS_H

#include "profile/frame_names.h"
#include "profile/units.h"

struct total {
	const struct name *name;
	int64_t self, total; /* a recursive function counts once in a stack */
	int64_t base_self, base_total; /* scaled */
};

struct totals {
	VEC(struct total) list; /* of the functions that have any amount */
	int64_t sum;
};

enum totals_order {
	BY_SELF,
	BY_TOTAL
};

/* Borrows @names, which must be those of the view's profile. Free the list. */
void totals_init(struct totals *totals, const struct view *view,
		 const struct frame_names *names);
/* Orders two rows as totals_sort() does, but gives 0 for equal amounts. */
int totals_compare(const struct total *a, const struct total *b,
		   enum totals_order order);
/* Largest first; in a comparison, largest change first. */
void totals_sort(struct totals *totals, enum totals_order order);

#endif
