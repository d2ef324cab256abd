/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the file of code that is not mapped from it. Needs the mmap lock. */
#ifndef EHPROF_DSO_MOVED_CODE_H
#define EHPROF_DSO_MOVED_CODE_H

#include "dso/dso_table.h"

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
 * Returns false for JIT code. Else the caller gets a reference to
 * @origin->file. Under RCU, with @origin->start at the start of @vma and no lookups yet.
 */
bool ehprof_moved_code_find(const struct vm_area_struct *vma,
			    struct ehprof_code_origin *origin);

#endif
