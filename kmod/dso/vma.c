// SPDX-License-Identifier: GPL-2.0-or-later
/* From a mapping to the DSO in it. */
#include "dso/vma.h"

#include "arch/arch.h"

#define DESCRIBE_STEPS 6
#define NEW_DSO_STEPS 40
/* Of testing an address against the recent mappings, and against those listed. */
#define SEEN_STEPS 3
#define LISTED_PER_STEP 4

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

static __always_inline bool is_in_file(struct vm_area_struct *vma,
				       struct ehprof_code_origin *origin)
{
	struct ehprof_identity *identity = &origin->identity;

	origin->start = vma->vm_start;
	origin->offset = (u64)vma->vm_pgoff << PAGE_SHIFT;
	origin->file = ehprof_private_regular_file(vma);
	if (unlikely(!origin->file))
		return false;
	ehprof_identify(file_inode(origin->file), EHPROF_DSO_FILE, identity);
	identity->first_page = vma->vm_pgoff;
	identity->end_page = vma->vm_pgoff + vma_pages(vma);
	identity->base_page = (vma->vm_start >> PAGE_SHIFT) - vma->vm_pgoff;
	return true;
}

static __always_inline bool fits_frames(const struct vm_area_struct *vma,
					const struct ehprof_code_origin *origin)
{
	return !((origin->offset |
		  (origin->offset + vma->vm_end - origin->start)) >>
		 EHPROF_FRAME_OFFSET_BITS);
}

static __always_inline enum ehprof_stop_reason
use_dso(struct ehprof_dso_table *dsos, struct ehprof_dso *dso,
	const struct vm_area_struct *vma,
	const struct ehprof_code_origin *origin,
	struct ehprof_exec_mapping *mapping)
{
	/* A file with too many DSOs reuses one, whose offsets may not fit. */
	if (!dso || (origin->identity.kind == EHPROF_DSO_MOVED_LIBRARY &&
		     dso->identity.base_page != origin->identity.base_page))
		return EHPROF_STOP_DSO_LIMIT;
	mapping->start = origin->start;
	mapping->end = vma->vm_end;
	mapping->bias = EHPROF_FRAME(dso->id, origin->offset) - origin->start;
	mapping->dso = dso;
	ehprof_dso_file_keep(dsos, dso, origin->file);
	return EHPROF_STOP_NONE;
}

/* Under RCU. With no @owner, a new DSO is attributed to the current task. */
static noinline enum ehprof_stop_reason
describe(struct ehprof_dso_table *dsos, struct vm_area_struct *vma,
	 enum ehprof_isa isa, const struct ehprof_owner *owner,
	 struct ehprof_exec_mapping *mapping, s32 *budget)
{
	struct ehprof_code_origin origin = { .nr_lookups = 0 };
	struct ehprof_identity *identity = &origin.identity;
	struct ehprof_dso *dso = NULL;
	enum ehprof_stop_reason stop;
	bool moved = false;

	ehprof_assert(rcu_read_lock_held());
	ehprof_assert_mmap_locked(vma->vm_mm);
	*budget -= DESCRIBE_STEPS;
	if (!is_in_file(vma, &origin) && ehprof_arch_is_vdso(vma)) {
		origin.offset = 0;
		identity->where = ehprof_vdso_page(vma, 0);
		identity->inode = isa;
		identity->size = vma->vm_end - vma->vm_start;
		identity->kind = EHPROF_DSO_VDSO;
	} else if (!origin.file) {
		moved = ehprof_moved_code_find(vma, &origin);
		*budget -= origin.nr_lookups * EHPROF_LOOKUP_STEPS +
			   DESCRIBE_STEPS;
		if (!moved) {
			*mapping = (struct ehprof_exec_mapping){ vma->vm_start,
								 vma->vm_end };
			return EHPROF_STOP_NONE;
		}
	}
	if (fits_frames(vma, &origin)) {
		dso = ehprof_dso_table_find(dsos, identity);
		if (!dso) {
			*budget -= NEW_DSO_STEPS;
			dso = ehprof_dso_table_add(
				dsos, identity, vma, origin.file,
				owner ? *owner :
					ehprof_owner_of(dsos, current, isa));
		}
	}
	stop = use_dso(dsos, dso, vma, &origin, mapping);
	if (moved)
		fput(origin.file);
	return stop;
}

/* Nothing takes @origin's address here, so a known file costs no stores. */
enum ehprof_stop_reason ehprof_vma_code_at(struct ehprof_unwinder *unwinder,
					   unsigned long address,
					   struct ehprof_exec_mapping *mapping,
					   struct ehprof_dso_table *dsos)
{
	struct vm_area_struct *vma = ehprof_vma_at(current->mm, address);
	struct ehprof_code_origin origin;
	struct ehprof_dso *dso = NULL;
	enum ehprof_stop_reason stop;

	if (!vma || !(vma->vm_flags & VM_EXEC))
		return EHPROF_STOP_NO_MAPPING;
	if (is_in_file(vma, &origin) && fits_frames(vma, &origin))
		dso = ehprof_dso_table_find(dsos, &origin.identity);
	if (likely(dso))
		return use_dso(dsos, dso, vma, &origin, mapping);
	stop = describe(dsos, vma, unwinder->regs.isa, NULL, mapping,
			&unwinder->budget);
	return stop || address >= mapping->start ? stop :
						   EHPROF_STOP_NO_MAPPING;
}

static bool holds_program(const struct vm_area_struct *vma)
{
	unsigned long end = READ_ONCE(vma->vm_mm->end_code);

	return end > vma->vm_start && end <= vma->vm_end;
}

static bool add(struct ehprof_mapping_search *search,
		struct vm_area_struct *vma)
{
	struct ehprof_mapping *out = search->out + search->count;
	struct ehprof_exec_mapping mapping;

	if (search->count == search->room)
		return false;
	search->budget -= DESCRIBE_STEPS;
	rcu_read_lock();
	if (!describe(search->dsos, vma, search->owner.isa, &search->owner,
		      &mapping, &search->budget)) {
		out->start = mapping.start;
		out->end = mapping.end;
		out->bias = mapping.bias;
		out->instance = hash_ptr(vma, 32) +
				3 * hash_ptr(vma->vm_file, 32) +
				ehprof_vma_change_count(vma);
		out->flags = holds_program(vma) ? EHPROF_MAPPING_PROGRAM : 0;
		search->count++;
		ehprof_note_interp(search->dsos->store, vma->vm_mm, &mapping);
	}
	rcu_read_unlock();
	return true;
}

bool ehprof_vma_list(struct ehprof_mapping_search *search, struct mm_struct *mm)
{
	struct vm_area_struct *vma = ehprof_find_vma(mm, 0);
	unsigned int visited = 0;

	ehprof_assert_mmap_locked(mm);
	for (; vma; vma = ehprof_find_vma(mm, vma->vm_end)) {
		search->budget -= EHPROF_LISTING_STEPS;
		if (search->budget < 0 ||
		    (vma->vm_flags & VM_EXEC && !add(search, vma)))
			return false;
		/* Only the worker has interrupts on, and a long list. */
		if (!(++visited % 256) && !irqs_disabled())
			cond_resched();
	}
	return true;
}

static bool search_at(struct ehprof_mapping_search *search,
		      unsigned long address)
{
	struct vm_area_struct *vma;
	unsigned int i;

	search->budget -= SEEN_STEPS;
	for (i = 0; i < ARRAY_SIZE(search->seen); i++)
		if (address - search->seen[i].start < search->seen[i].size)
			return true;

	search->budget -= EHPROF_LOOKUP_STEPS;
	vma = ehprof_vma_at(current->mm, address);
	if (!vma)
		return true;
	i = search->nr_seen++ % ARRAY_SIZE(search->seen);
	search->seen[i].start = vma->vm_start;
	search->seen[i].size = vma->vm_end - vma->vm_start;
	if (!(vma->vm_flags & VM_EXEC))
		return true;
	search->budget -= search->count / LISTED_PER_STEP;
	for (i = 0; i < search->count; i++)
		if (search->out[i].end == vma->vm_end)
			return true;
	return add(search, vma);
}

bool ehprof_vma_search(struct ehprof_mapping_search *search, const u8 *words,
		       const u8 *end, unsigned int word, u64 signature)
{
	struct vm_area_struct *first = ehprof_find_vma(current->mm, 0);
	unsigned long low = first ? first->vm_start : 0, span = TASK_SIZE - low;

	ehprof_assert_mmap_locked(current->mm);
	for (; words < end && search->budget > 0; words += word) {
		u64 value = (word == 8 ? *(u64 *)words : *(u32 *)words) &
			    ~signature;

		/* Most words are no addresses, and cost half a step. */
		search->budget -= !((unsigned long)words & word);
		/* A return address lies just past its call, which can end a mapping. */
		if (value - low <= span && (!search_at(search, value) ||
					    (offset_in_page(value) < 2 &&
					     !search_at(search, value - 2))))
			return false;
	}
	return words >= end;
}
