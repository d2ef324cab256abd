// SPDX-License-Identifier: GPL-2.0-or-later
/* Sums a view by function. */
#include "profile/totals.h"

/* Kept small, as every frame of every sample touches one. */
struct counts {
	int64_t total, base_total;
	size_t last_sample; /* plus one */
};

static void count_sample(struct totals *totals, const struct view *view,
			 const struct frame_names *names, size_t index,
			 struct counts *counts_by_name)
{
	const struct profile *profile = view->profile;
	const struct profile_sample *sample = &profile->samples.items[index];
	const uint32_t *locations = profile_frames(profile, sample);
	int64_t value = profile_value(profile, index, view->value);
	int64_t base = view_base(view, index);
	uint32_t frame = names->no_stack;
	struct total *leaf;

	/* From the root, so that the last frame is the leaf. */
	for (uint32_t i = sample->nr_frames; i-- > 0;) {
		for (uint32_t at = names->starts[locations[i]];
		     at < names->starts[locations[i] + 1]; at++) {
			struct counts *counts;

			frame = names->frames.items[at];
			counts = &counts_by_name[FRAME_NAME(frame)];
			if (counts->last_sample == index + 1)
				continue;
			counts->last_sample = index + 1;
			counts->total += value;
			counts->base_total += base;
		}
	}
	leaf = &totals->list.items[FRAME_NAME(frame)];
	if (!sample->nr_frames) {
		leaf->total += value;
		leaf->base_total += base;
	}
	leaf->self += value;
	leaf->base_self += base;
	totals->sum += value;
}

void totals_init(struct totals *totals, const struct view *view,
		 const struct frame_names *names)
{
	AUTO_FREE struct counts *counts_by_name =
		xcalloc(names->list.count, sizeof(*counts_by_name));
	size_t kept = 0;

	memset(totals, 0, sizeof(*totals));
	vec_for_each(name, &names->list)
		vec_push(&totals->list, { name });
	for (size_t i = 0; i < view->profile->samples.count; i++)
		count_sample(totals, view, names, i, counts_by_name);
	for (size_t i = 0; i < totals->list.count; i++) {
		struct total row = totals->list.items[i];

		row.total += counts_by_name[i].total;
		row.base_total = view_scale_base(
			view, row.base_total + counts_by_name[i].base_total);
		row.base_self = view_scale_base(view, row.base_self);
		if (row.self || row.total || row.base_self || row.base_total)
			totals->list.items[kept++] = row;
	}
	totals->list.count = kept;
}

static int compare_self(const struct total *a, const struct total *b)
{
	return COMPARE(llabs(b->self - b->base_self),
		       llabs(a->self - a->base_self));
}

static int compare_total(const struct total *a, const struct total *b)
{
	return COMPARE(llabs(b->total - b->base_total),
		       llabs(a->total - a->base_total));
}

int totals_compare(const struct total *a, const struct total *b,
		   enum totals_order order)
{
	int self = compare_self(a, b), total = compare_total(a, b);

	return order == BY_SELF ? self ?: total : total ?: self;
}

static int by_self(const void *one, const void *other)
{
	const struct total *a = one, *b = other;

	return totals_compare(a, b, BY_SELF) ?: COMPARE(a->name, b->name);
}

static int by_total(const void *one, const void *other)
{
	const struct total *a = one, *b = other;

	return totals_compare(a, b, BY_TOTAL) ?: COMPARE(a->name, b->name);
}

void totals_sort(struct totals *totals, enum totals_order order)
{
	vec_sort(&totals->list, order == BY_SELF ? by_self : by_total);
}
