/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The executable memory of a process. perf reports no munmap(), so code stays until
 * other code takes its place. No true frame lies in it meanwhile.
 */
#ifndef EHPROF_RECORDER_PERF_ADDRESS_SPACE_H
#define EHPROF_RECORDER_PERF_ADDRESS_SPACE_H

#include "ehprof/records.h"
#include "recorder/perf/mapped_files.h"

struct code_range {
	uint64_t start, end;
	uint64_t base; /* the address that the file's first byte would have */
	struct mapped_file *file; /* NULL for JIT code */
};

/* In order, and with no overlap. Each range has a reference to its file. */
typedef VEC(struct code_range) address_space;

void address_space_free(address_space *space);
/* @to must be empty. */
void address_space_copy(address_space *to, const address_space *from);
/* Replaces what was there. It takes the reference to the file. */
void address_space_map(address_space *space, struct code_range range);
const struct code_range *address_space_find(const address_space *space,
					    uint64_t address);
/* Appends @range as a struct ehprof_mapping, for a stack of @user's thread @tid. */
void code_range_add_mapping(const struct code_range *range,
			    const struct process_user *user, uint32_t tid,
			    uint32_t isa, uint64_t now_ns, struct buf *out);

#endif
