/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An address space as the unwinder sees it. All of this needs its mmap lock. */
#ifndef EHPROF_DSO_VMA_H
#define EHPROF_DSO_VMA_H

#include "capture.h"

/* What one lookup of a mapping takes from the budget of a walk. */
#define EHPROF_LOOKUP_STEPS 16

/* Whom an address space was sampled for. */
struct ehprof_owner {
	u32 pid, uid, gid;
	enum ehprof_isa isa;
};

void ehprof_owner_of_current(const struct ehprof_capture *capture,
			     enum ehprof_isa isa, struct ehprof_owner *owner);

/*
 * Describes the executable @vma, under RCU, and holds its file for the reader.
 * With no @owner, a new object is put down to the current task. Any lookups of
 * other mappings are charged to @budget.
 */
enum ehprof_stop_reason
ehprof_mapping_code(struct ehprof_capture *capture, struct vm_area_struct *vma,
		    enum ehprof_isa isa, const struct ehprof_owner *owner,
		    struct ehprof_exec_mapping *code, s32 *budget);

/*
 * Writes up to *@count executable mappings among the first @max_vmas, holds
 * their files for the reader and sets *@count. Returns false if there are more.
 */
bool ehprof_mappings_list(struct ehprof_capture *capture, struct mm_struct *mm,
			  const struct ehprof_owner *owner,
			  unsigned int max_vmas, struct ehprof_mapping *out,
			  unsigned int *count);

/* Collects the current task's executable mappings by addresses in them. */
struct ehprof_mapping_search {
	struct ehprof_capture *capture;
	const struct ehprof_owner *owner;
	struct ehprof_mapping *out;
	unsigned int count, room;
	s32 budget; /* one for each plausible address, and more for a lookup */

	/* Zero at first. */
	unsigned int nr_seen;
	struct {
		unsigned long start, end;
	} seen[8];
};

/* Adds the mapping at @address, if any. Returns false if it has to give up. */
bool ehprof_mappings_find(struct ehprof_mapping_search *search, u64 address);

/* The mapping at @address if it is ordinary memory, which is safe to read. */
struct vm_area_struct *ehprof_readable_vma(struct mm_struct *mm, u64 address);

#endif
