/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The unwind rules for one range of a file, as .eh_frame with a sorted index. */
#ifndef EHPROF_CFI_CFI_TABLE_H
#define EHPROF_CFI_CFI_TABLE_H

#include "ehprof/unwind/unwinder.h"

/* The most that one table's index and bytes take together. */
#define TABLE_MAX_BYTES (1u << 20)

/* One allocation, released by free(). */
struct unwind_table {
	uint64_t start, end; /* file offsets, less than 2 GiB apart */
	const struct ehprof_index_entry *index;
	const uint8_t *bytes;
	uint32_t nr_entries; /* 0 if nothing covers the range */
	uint32_t size;
	bool swapped; /* @bytes are in their file's order, and not this machine's */
};

enum rule_origin {
	RULE_NONE,
	RULE_EH_FRAME,
	RULE_DEBUG_FRAME,
	RULE_EXIDX,
	RULE_GO,
	RULE_STUB, /* the PLT, entry points and signal trampolines */
	RULE_DERIVED,
	NR_RULE_ORIGINS
};

#endif
