/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The older formats of gperftools list stacks as addresses, and only then say what
 * those mean. This holds the stacks until then.
 */
#ifndef EHPROF_FORMATS_LEGACY_STACKS_H
#define EHPROF_FORMATS_LEGACY_STACKS_H

#include "formats/format_readers.h"

#define LEGACY_MAX_VALUES 4

struct legacy_stack {
	size_t first, depth; /* in addresses, leaf first */
	int64_t values[LEGACY_MAX_VALUES];
	int64_t block_bytes; /* in a heap profile, else 0 */
};

struct legacy_stacks {
	struct profile *profile; /* which has its types */
	/* Java's addresses are only keys, to a list of names. */
	bool is_java;
	/* Else the first address of a stack is a return address, like the rest. */
	bool leaf_is_pc;
	VEC(uint64_t) addresses;
	VEC(struct legacy_stack) list;
	uint64_t totals[LEGACY_MAX_VALUES];
};

void legacy_stacks_free(struct legacy_stacks *stacks);
#define AUTO_LEGACY_STACKS CLEANUP(legacy_stacks_free)

/* Adds the addresses since the last stack as a new one. Values are cut to whole. */
struct error *legacy_stacks_add(struct legacy_stacks *stacks,
				const double *values, int64_t block_bytes);
/* Fills the profile. @text is the memory map, or Java's names. */
void legacy_stacks_finish(struct legacy_stacks *stacks, struct span text);

#endif
