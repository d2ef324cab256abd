// SPDX-License-Identifier: GPL-2.0-or-later
/* The pages of the vDSO and the signal page. */
#include "arch/image.h"

#ifdef CONFIG_X86
#include <asm/vdso.h>

struct page *ehprof_image_page(const struct vm_area_struct *vma,
			       unsigned int index)
{
	const struct vdso_image *image = vma->vm_mm->context.vdso_image;

	if (!image || index >= image->size >> PAGE_SHIFT)
		return NULL;
	return virt_to_page((u8 *)image->data + index * PAGE_SIZE);
}
#else
struct page *ehprof_image_page(const struct vm_area_struct *vma,
			       unsigned int index)
{
	const struct vm_special_mapping *mapping = vma->vm_private_data;

	return mapping && mapping->pages ? mapping->pages[index] : NULL;
}
#endif
