/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An address space as the unwinder sees it. All of this needs its mmap lock. */
#ifndef EHPROF_DSO_VMA_H
#define EHPROF_DSO_VMA_H

#include "dso/dso_table.h"
#include "ehprof/unwind/unwinder.h"

/* What one lookup of a mapping takes from the budget of an unwind. */
#define EHPROF_LOOKUP_STEPS 16

/*
 * Describes the executable @vma, under RCU, and keeps its file for the reader.
 * With no @owner, a new DSO is attributed to the current task. Any lookups of
 * other mappings are charged to @budget.
 */
enum ehprof_stop_reason
ehprof_vma_describe(struct ehprof_dso_table *dsos, struct vm_area_struct *vma,
		    enum ehprof_isa isa, const struct ehprof_owner *owner,
		    struct ehprof_exec_mapping *mapping, s32 *budget);

/*
 * Writes up to *@count executable mappings among the first @max_vmas, keeps
 * their files for the reader and sets *@count. Returns false if there are more.
 */
bool ehprof_vma_list(struct ehprof_dso_table *dsos, struct mm_struct *mm,
		     const struct ehprof_owner *owner, unsigned int max_vmas,
		     struct ehprof_mapping *out, unsigned int *count);

/* Collects the current task's executable mappings by addresses in them. */
struct ehprof_mapping_search {
	struct ehprof_dso_table *dsos;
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
bool ehprof_vma_search(struct ehprof_mapping_search *search, u64 address);

/* The mapping at @address if it is ordinary memory, which is safe to read. */
struct vm_area_struct *ehprof_vma_readable(struct mm_struct *mm, u64 address);

#endif
