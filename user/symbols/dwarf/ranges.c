// SPDX-License-Identifier: GPL-2.0-or-later
/* Address ranges that may nest or overlap, each with the number of its owner. */
#if WITH_DWARF
#include "symbols/dwarf/ranges.h"

/* A range's own bytes, and those of whatever owns it. */
#define RANGE_COST 40
#define RANGES_PER_CHARGE 64

bool ranges_add(struct ranges *ranges, uint64_t start, uint64_t end,
		uint32_t owner)
{
	/* Even a useless range is paid for, which bounds the time they take. */
	if (!ranges->paid_for) {
		ranges->full = ranges->full ||
			       !memory_limit_take(ranges->budget,
						  (size_t)RANGE_COST *
							  RANGES_PER_CHARGE);
		if (ranges->full)
			return false;
		ranges->paid_for = RANGES_PER_CHARGE;
	}
	ranges->paid_for--;
	/* Linkers move the code that they discard to 0 or 1. */
	if (start > 1 && start < end && end - start <= UINT32_MAX)
		vec_push(&ranges->all,
			 (struct range){ .start = start,
					 .size = (uint32_t)(end - start),
					 .owner = owner });
	return true;
}

void ranges_add_entry(struct ranges *ranges, Dwarf_Die *die, uint32_t owner)
{
	Dwarf_Addr base, start, end;
	ptrdiff_t next = 0;

	while ((next = dwarf_ranges(die, next, &base, &start, &end)) > 0 &&
	       ranges_add(ranges, start, end, owner))
		;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return COMPARE(a->start, b->start);
}

void ranges_finish(struct ranges *ranges)
{
	uint64_t reach = 0;

	vec_sort(&ranges->all, compare_ranges);
	vec_for_each(range, &ranges->all) {
		reach = MAX(reach, range->start + range->size);
		range->reach = reach;
	}
}

bool ranges_find(const struct ranges *ranges, uint64_t address, uint32_t *owner)
{
	const struct range *all = ranges->all.items;
	size_t low =
		vec_count_while(range, &ranges->all, range->start <= address);
	bool found = false;

	while (low-- && all[low].reach > address) {
		if (address - all[low].start < all[low].size &&
		    (!found || all[low].owner > *owner)) {
			*owner = all[low].owner;
			found = true;
		}
	}
	return found;
}
#endif
