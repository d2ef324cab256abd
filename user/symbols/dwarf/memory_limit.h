/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The memory that one binary's DWARF may take, within the limit on all of them. */
#ifndef EHPROF_SYMBOLS_DWARF_MEMORY_LIMIT_H
#define EHPROF_SYMBOLS_DWARF_MEMORY_LIMIT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memory_limit {
	uint64_t max_total; /* for all budgets together */
	bool is_set_by_free_memory;
	uint64_t earned; /* by bytes read from files */
	size_t used;
};

/*
 * @max_total is 0 for none. The memory that is free sets another, and half of that is
 * left alone on a machine that @is_profiled.
 */
void memory_limit_init(struct memory_limit *budget, uint64_t max_total,
		       bool is_profiled);
/* Ends the phrase "needs more memory than". */
const char *memory_limit_describe(const struct memory_limit *budget);
/* Lets the budget grow in proportion to a file, and so no faster. */
void memory_limit_earn(struct memory_limit *budget, uint64_t file_bytes);
bool memory_limit_take(struct memory_limit *budget, uint64_t bytes);
void memory_limit_return(struct memory_limit *budget, size_t bytes);

#endif
