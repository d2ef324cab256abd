// SPDX-License-Identifier: GPL-2.0-or-later
/* From a mapping to the object in it. */
#include "dso/vma.h"

#include <linux/hash.h>

#include "arch/arch.h"
#include "arch/vdso_pages.h"
#include "dso/moved_code.h"
#include "sample/task_info.h"

/* A lookup takes about as long as this many tests against recent mappings. */
#define SEARCH_LOOKUP_STEPS 8

void ehprof_owner_of_current(const struct ehprof_capture *capture,
			     enum ehprof_isa isa, struct ehprof_owner *owner)
{
	owner->pid = task_tgid_nr_ns(current, capture->pid_ns);
	ehprof_current_user(&owner->uid, &owner->gid);
	owner->isa = isa;
}

struct vm_area_struct *ehprof_readable_vma(struct mm_struct *mm, u64 address)
{
	struct vm_area_struct *vma;

	if (address >= TASK_SIZE)
		return NULL;
	vma = ehprof_vma_at(mm, address);
	if (!vma || !(vma->vm_flags & VM_READ) ||
	    vma->vm_flags & (VM_IO | VM_PFNMAP | VM_MIXEDMAP))
		return NULL;
	return vma;
}

static enum ehprof_stop_reason
find_object(struct ehprof_capture *capture, struct vm_area_struct *vma,
	    enum ehprof_isa isa, const struct ehprof_owner *owner,
	    const struct ehprof_code_origin *origin,
	    struct ehprof_exec_mapping *code)
{
	struct ehprof_dso *object;
	struct ehprof_owner self;

	if ((origin->offset | (origin->offset + vma->vm_end - origin->start)) >>
	    EHPROF_FRAME_OFFSET_BITS)
		return EHPROF_STOP_DSO_LIMIT;
	object = ehprof_dso_table_find(&capture->objects, &origin->identity);
	if (unlikely(!object)) {
		if (!owner)
			ehprof_owner_of_current(capture, isa, &self);
		object = ehprof_dso_table_add(capture, &origin->identity, vma,
					      origin->file,
					      owner ? owner : &self);
		if (!object)
			return EHPROF_STOP_DSO_LIMIT;
	}
	/* A file with too many objects lends one, whose offsets must fit. */
	if (unlikely(origin->identity.kind == EHPROF_DSO_MOVED_LIBRARY) &&
	    object->identity.base_page != origin->identity.base_page)
		return EHPROF_STOP_DSO_LIMIT;
	ehprof_files_hold(capture, object, origin->file);
	code->start = origin->start;
	code->bias = EHPROF_FRAME(object->id, origin->offset) - origin->start;
	code->dso = object;
	return EHPROF_STOP_NONE;
}

enum ehprof_stop_reason
ehprof_mapping_code(struct ehprof_capture *capture, struct vm_area_struct *vma,
		    enum ehprof_isa isa, const struct ehprof_owner *owner,
		    struct ehprof_exec_mapping *code, s32 *budget)
{
	struct ehprof_code_origin origin;
	struct ehprof_identity *identity = &origin.identity;
	bool moved = false;
	enum ehprof_stop_reason end;

	code->end = vma->vm_end;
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
	} else if (ehprof_arch_is_image(vma)) {
		origin.offset = 0;
		memset(identity, 0, sizeof(*identity));
		identity->where = ehprof_image_page(vma, 0);
		identity->inode = isa;
		identity->size = vma->vm_end - vma->vm_start;
		identity->kind = EHPROF_DSO_VDSO;
	} else {
		moved = ehprof_find_moved_code(vma, &origin);
		*budget -= origin.nr_lookups * EHPROF_LOOKUP_STEPS;
		if (!moved) {
			code->start = vma->vm_start;
			code->bias = 0;
			code->dso = NULL;
			return EHPROF_STOP_NONE;
		}
	}
	end = find_object(capture, vma, isa, owner, &origin, code);
	if (unlikely(moved))
		fput(origin.file);
	return end;
}

static bool holds_program(const struct vm_area_struct *vma)
{
	unsigned long end = READ_ONCE(vma->vm_mm->end_code);

	return end > vma->vm_start && end <= vma->vm_end;
}

static bool describe(struct ehprof_capture *capture, struct vm_area_struct *vma,
		     const struct ehprof_owner *owner,
		     struct ehprof_mapping *out, s32 *budget)
{
	struct ehprof_exec_mapping code;
	bool known;

	rcu_read_lock();
	known = !ehprof_mapping_code(capture, vma, owner->isa, owner, &code,
				     budget);
	rcu_read_unlock();
	if (known) {
		out->start = code.start;
		out->end = code.end;
		out->bias = code.bias;
		out->instance = hash_ptr(vma, 32) +
				3 * hash_ptr(vma->vm_file, 32) +
				ehprof_vma_change_count(vma);
		out->flags = holds_program(vma) ? EHPROF_MAPPING_PROGRAM : 0;
	}
	return known;
}

bool ehprof_mappings_list(struct ehprof_capture *capture, struct mm_struct *mm,
			  const struct ehprof_owner *owner,
			  unsigned int max_vmas, struct ehprof_mapping *out,
			  unsigned int *count)
{
	struct vm_area_struct *vma = ehprof_find_vma(mm, 0);
	unsigned int room = *count;
	s32 unused = 0; /* the room bounds the work */

	for (*count = 0; vma && max_vmas; max_vmas--) {
		if (vma->vm_flags & VM_EXEC) {
			if (*count == room)
				break;
			*count += describe(capture, vma, owner, out + *count,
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

bool ehprof_mappings_find(struct ehprof_mapping_search *search, u64 address)
{
	struct vm_area_struct *vma;
	unsigned int i;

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
	search->count += describe(search->capture, vma, search->owner,
				  search->out + search->count, &search->budget);
	return true;
}
