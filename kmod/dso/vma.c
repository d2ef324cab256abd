// SPDX-License-Identifier: GPL-2.0-or-later
/* From a mapping to the DSO in it. */
#include "dso/vma.h"

#include <linux/hash.h>

#include "arch/arch.h"
#include "arch/vdso_pages.h"
#include "dso/dso_file.h"
#include "dso/moved_code.h"

/* A lookup takes about as long as this many tests against recent mappings. */
#define SEARCH_LOOKUP_STEPS 8

struct vm_area_struct *ehprof_vma_readable(struct mm_struct *mm, u64 address)
{
	struct vm_area_struct *vma;

	ehprof_assert_mmap_locked(mm);
	if (address >= TASK_SIZE)
		return NULL;
	vma = ehprof_vma_at(mm, address);
	if (!vma || !(vma->vm_flags & VM_READ) ||
	    vma->vm_flags & (VM_IO | VM_PFNMAP | VM_MIXEDMAP))
		return NULL;
	return vma;
}

static enum ehprof_stop_reason find_dso(struct ehprof_dso_table *dsos,
					struct vm_area_struct *vma,
					enum ehprof_isa isa,
					const struct ehprof_owner *owner,
					const struct ehprof_code_origin *origin,
					struct ehprof_exec_mapping *mapping)
{
	struct ehprof_dso *dso;
	struct ehprof_owner self;

	if ((origin->offset | (origin->offset + vma->vm_end - origin->start)) >>
	    EHPROF_FRAME_OFFSET_BITS)
		return EHPROF_STOP_DSO_LIMIT;
	dso = ehprof_dso_table_find(dsos, &origin->identity);
	if (unlikely(!dso)) {
		if (!owner)
			ehprof_owner_of_current(dsos, isa, &self);
		dso = ehprof_dso_table_add(dsos, &origin->identity, vma,
					   origin->file, owner ? owner : &self);
		if (!dso)
			return EHPROF_STOP_DSO_LIMIT;
	}
	/* A file with too many DSOs reuses one, whose offsets may not fit. */
	if (unlikely(origin->identity.kind == EHPROF_DSO_MOVED_LIBRARY) &&
	    dso->identity.base_page != origin->identity.base_page)
		return EHPROF_STOP_DSO_LIMIT;
	ehprof_dso_file_keep(dsos, dso, origin->file);
	mapping->start = origin->start;
	mapping->bias = EHPROF_FRAME(dso->id, origin->offset) - origin->start;
	mapping->dso = dso;
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason
ehprof_vma_describe(struct ehprof_dso_table *dsos, struct vm_area_struct *vma,
		    enum ehprof_isa isa, const struct ehprof_owner *owner,
		    struct ehprof_exec_mapping *mapping, s32 *budget)
{
	struct ehprof_code_origin origin;
	struct ehprof_identity *identity = &origin.identity;
	bool moved = false;
	enum ehprof_stop_reason stop;

	ehprof_assert(rcu_read_lock_held());
	ehprof_assert_mmap_locked(vma->vm_mm);
	mapping->end = vma->vm_end;
	origin.start = vma->vm_start;
	origin.file = ehprof_private_regular_file(vma);
	if (likely(origin.file)) {
		origin.offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
		ehprof_identify(file_inode(origin.file), EHPROF_DSO_FILE,
				identity);
		identity->first_page = vma->vm_pgoff;
		identity->end_page = vma->vm_pgoff + vma_pages(vma);
		identity->base_page =
			(vma->vm_start >> PAGE_SHIFT) - vma->vm_pgoff;
	} else if (ehprof_arch_is_vdso(vma)) {
		origin.offset = 0;
		memset(identity, 0, sizeof(*identity));
		identity->where = ehprof_vdso_page(vma, 0);
		identity->inode = isa;
		identity->size = vma->vm_end - vma->vm_start;
		identity->kind = EHPROF_DSO_VDSO;
	} else {
		moved = ehprof_moved_code_find(vma, &origin);
		*budget -= origin.nr_lookups * EHPROF_LOOKUP_STEPS;
		if (!moved) {
			mapping->start = vma->vm_start;
			mapping->bias = 0;
			mapping->dso = NULL;
			return EHPROF_STOP_NONE;
		}
	}
	stop = find_dso(dsos, vma, isa, owner, &origin, mapping);
	if (unlikely(moved))
		fput(origin.file);
	return stop;
}

static bool holds_program(const struct vm_area_struct *vma)
{
	unsigned long end = READ_ONCE(vma->vm_mm->end_code);

	return end > vma->vm_start && end <= vma->vm_end;
}

static bool describe(struct ehprof_dso_table *dsos, struct vm_area_struct *vma,
		     const struct ehprof_owner *owner,
		     struct ehprof_mapping *out, s32 *budget)
{
	struct ehprof_exec_mapping mapping;
	bool known;

	rcu_read_lock();
	known = !ehprof_vma_describe(dsos, vma, owner->isa, owner, &mapping,
				     budget);
	rcu_read_unlock();
	if (known) {
		out->start = mapping.start;
		out->end = mapping.end;
		out->bias = mapping.bias;
		out->instance = hash_ptr(vma, 32) +
				3 * hash_ptr(vma->vm_file, 32) +
				ehprof_vma_change_count(vma);
		out->flags = holds_program(vma) ? EHPROF_MAPPING_PROGRAM : 0;
	}
	return known;
}

bool ehprof_vma_list(struct ehprof_dso_table *dsos, struct mm_struct *mm,
		     const struct ehprof_owner *owner, unsigned int max_vmas,
		     struct ehprof_mapping *out, unsigned int *count)
{
	struct vm_area_struct *vma = ehprof_find_vma(mm, 0);
	unsigned int room = *count;
	s32 unused = 0; /* the room bounds the work */

	ehprof_assert_mmap_locked(mm);
	for (*count = 0; vma && max_vmas; max_vmas--) {
		if (vma->vm_flags & VM_EXEC) {
			if (*count == room)
				break;
			*count += describe(dsos, vma, owner, out + *count,
					   &unused);
		}
		/* Only the worker has interrupts on, and a long list. */
		if (!(max_vmas % 256) && !irqs_disabled())
			cond_resched();
		vma = ehprof_find_vma(mm, vma->vm_end);
	}
	return !vma;
}

static bool is_listed(const struct ehprof_mapping_search *search,
		      const struct vm_area_struct *vma)
{
	unsigned int i;

	for (i = 0; i < search->count; i++)
		if (search->out[i].end == vma->vm_end)
			return true;
	return false;
}

bool ehprof_vma_search(struct ehprof_mapping_search *search, u64 address)
{
	struct vm_area_struct *vma;
	unsigned int i;

	ehprof_assert_mmap_locked(current->mm);
	if (address < PAGE_SIZE || address >= TASK_SIZE)
		return true;
	if (--search->budget < 0)
		return false;
	for (i = 0; i < ARRAY_SIZE(search->seen); i++)
		if (address >= search->seen[i].start &&
		    address < search->seen[i].end)
			return true;

	search->budget -= SEARCH_LOOKUP_STEPS;
	vma = ehprof_vma_at(current->mm, address);
	if (!vma)
		return true;
	i = search->nr_seen++ % ARRAY_SIZE(search->seen);
	search->seen[i].start = vma->vm_start;
	search->seen[i].end = vma->vm_end;
	if (!(vma->vm_flags & VM_EXEC) || is_listed(search, vma))
		return true;
	if (search->count == search->room)
		return false;
	search->count += describe(search->dsos, vma, search->owner,
				  search->out + search->count, &search->budget);
	return true;
}
