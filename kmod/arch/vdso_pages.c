// SPDX-License-Identifier: GPL-2.0-or-later
/* The pages of the vDSO and the signal page. */
#include "arch/vdso_pages.h"

#if HAVE_X86_VDSO_IMAGE
#include <asm/vdso.h>

struct page *ehprof_vdso_page(const struct vm_area_struct *vma,
			      unsigned int index)
{
	const struct vdso_image *image = vma->vm_mm->context.vdso_image;

	if (!image || index >= image->size >> PAGE_SHIFT)
		return NULL;
	return virt_to_page((u8 *)image->data + index * PAGE_SIZE);
}
#else
struct page *ehprof_vdso_page(const struct vm_area_struct *vma,
			      unsigned int index)
{
	struct page **pages = ehprof_special_mapping_pages(vma);

	return pages ? pages[index] : NULL;
}
#endif
