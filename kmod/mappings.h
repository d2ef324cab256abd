/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An address space as the unwinder sees it. All of this needs its mmap lock. */
#ifndef EHPROF_MAPPINGS_H
#define EHPROF_MAPPINGS_H

#include "capture.h"

/* Whom an address space was sampled for. */
struct ehprof_owner {
	u32 pid, uid;
	enum ehprof_isa isa;
};

void ehprof_owner_of_current(const struct ehprof_capture *cap,
			     enum ehprof_isa isa, struct ehprof_owner *owner);

/*
 * Describes the executable @vma, under RCU, and gives the file behind it. With
 * no @owner, a new object is put down to the current task.
 */
enum ehprof_end
ehprof_mapping_code(struct ehprof_capture *cap, struct vm_area_struct *vma,
		    enum ehprof_isa isa, const struct ehprof_owner *owner,
		    struct ehprof_code *code, struct file **file);

/*
 * Writes up to *@count executable mappings among the first @max_vmas, holds
 * their files for the reader and sets *@count. Returns false if there are more.
 */
bool ehprof_mappings_list(struct ehprof_capture *cap, struct mm_struct *mm,
			  const struct ehprof_owner *owner,
			  unsigned int max_vmas, struct ehprof_mapping *out,
			  unsigned int *count);

/* The mapping at @address if it is ordinary memory, which is safe to read. */
struct vm_area_struct *ehprof_readable_vma(struct mm_struct *mm, u64 address);

#endif
