/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An address space as the unwinder sees it. All of this needs its mmap lock. */
#ifndef EHPROF_DSO_VMA_H
#define EHPROF_DSO_VMA_H

#include "dso/dso_table.h"

/* What one lookup of a mapping takes from the budget of an unwind. */
#define EHPROF_LOOKUP_STEPS 24
/* The same for one of a few hundred mappings, in a list. */
#define EHPROF_LISTING_STEPS 14

/* The current task's code at @address, whose file it keeps for the reader. Under RCU. */
enum ehprof_stop_reason ehprof_vma_code_at(struct ehprof_unwinder *unwinder,
					   unsigned long address,
					   struct ehprof_exec_mapping *mapping,
					   struct ehprof_dso_table *dsos);

/* Collects executable mappings, and keeps their files for the reader. */
struct ehprof_mapping_search {
	struct ehprof_dso_table *dsos;
	struct ehprof_owner owner;
	struct ehprof_mapping *out;
	unsigned int count, room;
	s32 budget;

	/* Zero at first. */
	unsigned int nr_seen;
	struct {
		unsigned long start, size;
	} seen[8];
};

/* Each returns false if the room or the budget runs out. This adds all of @mm's. */
bool ehprof_vma_list(struct ehprof_mapping_search *search,
		     struct mm_struct *mm);
/* This adds the current task's that the words up to @end, less @signature, point into. */
bool ehprof_vma_search(struct ehprof_mapping_search *search, const u8 *words,
		       const u8 *end, unsigned int word, u64 signature);

/* The mapping at @address if it is ordinary memory, which is safe to read. */
struct vm_area_struct *ehprof_vma_readable(struct mm_struct *mm, u64 address);

/* Where the code in a mapping is from. */
struct ehprof_code_origin {
	struct ehprof_identity identity;
	struct file *file;
	unsigned long start; /* of the code, within the mapping */
	u64 offset; /* that @start has in frames */
	unsigned int nr_lookups; /* of other mappings, found or not */
};

/* No loader maps code shared, but some JIT compilers do. */
static inline struct file *
ehprof_private_regular_file(const struct vm_area_struct *vma)
{
	struct file *file = vma->vm_file;

	if (!file || vma->vm_flags & (VM_SHARED | VM_HUGETLB) ||
	    !S_ISREG(file_inode(file)->i_mode))
		return NULL;
	return file;
}

/*
 * Finds the file of code that is not mapped from it, and takes a reference. Returns false
 * for JIT code. Under RCU, with @origin->start at the start of @vma and no lookups yet.
 */
bool ehprof_moved_code_find(const struct vm_area_struct *vma,
			    struct ehprof_code_origin *origin);

#endif
