/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The bytes of the code that the kernel maps into every process. */
#ifndef EHPROF_ARCH_VDSO_PAGES_H
#define EHPROF_ARCH_VDSO_PAGES_H

#include "compat/compat.h"

/*
 * The kernel's own page @index of a mapping that ehprof_arch_is_vdso() accepts,
 * or NULL. It is never freed, and no process can have changed it.
 */
struct page *ehprof_vdso_page(const struct vm_area_struct *vma,
			      unsigned int index);

#endif
