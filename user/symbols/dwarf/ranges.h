/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Address ranges that may nest or overlap, each with the number of its owner. */
#ifndef EHPROF_SYMBOLS_DWARF_RANGES_H
#define EHPROF_SYMBOLS_DWARF_RANGES_H

#include <elfutils/libdw.h>

#include "symbols/dwarf/memory_limit.h"
#include "util/vec.h"

struct range {
	uint64_t start;
	uint64_t reach; /* the highest end of this one and those before it */
	uint32_t size, owner;
};

struct ranges {
	VEC(struct range) all;
	struct memory_limit *budget;
	unsigned int paid_for; /* ranges that may still be added */
	bool full; /* the budget ran out, so some are missing */
};

/* Returns false once full. */
bool ranges_add(struct ranges *ranges, uint64_t start, uint64_t end,
		uint32_t owner);
/* Adds those of an entry that is not in a .dwo file. */
void ranges_add_entry(struct ranges *ranges, Dwarf_Die *die, uint32_t owner);
void ranges_finish(struct ranges *ranges);
/* Gives the highest owner among the ranges that hold @address. */
bool ranges_find(const struct ranges *ranges, uint64_t address,
		 uint32_t *owner);

#endif
