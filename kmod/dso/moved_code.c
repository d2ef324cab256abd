// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Programs copy their text to huge pages, and packers unpack it into anonymous
 * memory. What lies around such a mapping says which file it stands for. The
 * kernel parses no ELF, so it only measures from a point that the reader can find
 * in that file.
 */
#include "dso/vma.h"

/* The most mappings that the moved text of one library may be in. */
#define MAX_PIECES 4
/* Likewise for what follows the text of a packed program, and its size. */
#define MAX_SEGMENTS 8
#define MAX_PROGRAM_BYTES (1UL << 30)

static struct vm_area_struct *look_up(struct ehprof_code_origin *origin,
				      struct mm_struct *mm,
				      unsigned long address)
{
	origin->nr_lookups++;
	return ehprof_vma_at(mm, address);
}

static struct file *identify_program(const struct vm_area_struct *vma,
				     struct ehprof_code_origin *origin)
{
	struct mm_struct *mm = vma->vm_mm;
	u64 start = max(vma->vm_start, READ_ONCE(mm->start_code));
	u64 end = READ_ONCE(mm->end_code);
	struct vm_area_struct *data;
	struct file *file;

	if (start >= vma->vm_end || start >= end)
		return NULL;
	data = look_up(origin, mm, mm->start_data);
	file = data ? ehprof_private_regular_file(data) : NULL;
	if (!file)
		return NULL;
	ehprof_identify(file_inode(file), EHPROF_DSO_MOVED_TEXT,
			&origin->identity);
	start = end - min(end - start, origin->identity.size);
	if (start >= vma->vm_end)
		return NULL;
	origin->start = start;
	origin->offset = origin->identity.size - (end - start);
	return get_file(file);
}

/*
 * The mapping of a file that adjoins the run of anonymous code that @vma is in, or
 * NULL. Sets @edge to where that run ends, if @upward, or else starts.
 */
static const struct vm_area_struct *
file_neighbour(const struct vm_area_struct *vma, bool upward,
	       unsigned long *edge, struct ehprof_code_origin *origin)
{
	unsigned int i;

	for (i = 0; i < MAX_PIECES; i++) {
		*edge = upward ? vma->vm_end : vma->vm_start;
		vma = look_up(origin, vma->vm_mm, *edge - !upward);
		if (!vma || ehprof_private_regular_file(vma))
			return vma;
		if (!(vma->vm_flags & VM_EXEC))
			break;
	}
	return NULL;
}

/*
 * JIT code often lies just below a library, so a neighbour proves nothing. It
 * takes the same file on both sides, or a run as long as the file's missing start.
 */
static struct file *identify_library(const struct vm_area_struct *vma,
				     struct ehprof_code_origin *origin)
{
	struct ehprof_identity *identity = &origin->identity;
	const struct vm_area_struct *above, *below;
	unsigned long start, end;

	above = file_neighbour(vma, true, &end, origin);
	if (!above || !above->vm_pgoff)
		return NULL;
	below = file_neighbour(vma, false, &start, origin);
	/* Data that shares a page of the file with the code lies a page further on. */
	if ((!below || below->vm_file != above->vm_file) &&
	    ((end - start) >> PAGE_SHIFT) - above->vm_pgoff > 1)
		return NULL;
	ehprof_identify(file_inode(above->vm_file), EHPROF_DSO_MOVED_LIBRARY,
			identity);
	identity->first_page = above->vm_pgoff;
	identity->protection = above->vm_flags & (VM_READ | VM_WRITE | VM_EXEC);
	/* Only a mapping that is alike in both gives the same DSO. */
	identity->base_page = above->vm_pgoff << 3 | identity->protection;
	origin->offset = EHPROF_ANCHOR_OFFSET - (end - vma->vm_start);
	return get_file(above->vm_file);
}

/*
 * Whether only anonymous data lies between @vma and @address. Old kernels also put
 * the vDSO there, and the one page from which the stub has unmapped itself.
 */
static bool is_last_code_before(const struct vm_area_struct *vma,
				unsigned long address,
				struct ehprof_code_origin *origin)
{
	unsigned int i;

	for (i = 0; i < MAX_SEGMENTS; i++) {
		origin->nr_lookups++;
		vma = ehprof_find_vma(vma->vm_mm, vma->vm_end);
		if (!vma || vma->vm_start >= address)
			return true;
		if (ehprof_private_regular_file(vma) ||
		    (vma->vm_flags & VM_EXEC &&
		     vma->vm_end - vma->vm_start > PAGE_SIZE &&
		     !ehprof_is_special_mapping(vma)))
			break;
	}
	return false;
}

/*
 * exec loads a packer's stub, which unpacks the program and unmaps itself. The
 * program lies just below the stub, or, if the stub's data came last, in its place.
 */
static bool is_unpacked_from(const struct vm_area_struct *vma,
			     struct file *file, unsigned long stub_end,
			     struct ehprof_code_origin *origin)
{
	const struct vm_area_struct *stub =
		look_up(origin, vma->vm_mm, stub_end - 1);
	unsigned long stub_start =
		stub_end - min_t(u64, stub_end, file_inode(file)->i_size);

	if (stub && stub->vm_flags & VM_EXEC &&
	    ehprof_private_regular_file(stub) &&
	    file_inode(stub->vm_file)->i_size == file_inode(file)->i_size)
		return false;
	if (READ_ONCE(vma->vm_mm->start_data) >= stub_end)
		return vma->vm_end > stub_start;
	return vma->vm_start < stub_start &&
	       is_last_code_before(vma, stub_start, origin);
}

static struct file *identify_packed(const struct vm_area_struct *vma,
				    struct ehprof_code_origin *origin)
{
	unsigned long stub_end = READ_ONCE(vma->vm_mm->end_code);
	struct file *file;

	if (vma->vm_start >= stub_end ||
	    stub_end - vma->vm_start > MAX_PROGRAM_BYTES)
		return NULL;
	file = ehprof_get_exe_file(vma->vm_mm);
	if (!file)
		return NULL;
	if (!is_unpacked_from(vma, file, stub_end, origin)) {
		fput(file);
		return NULL;
	}
	ehprof_identify(file_inode(file), EHPROF_DSO_PACKED, &origin->identity);
	origin->offset = EHPROF_ANCHOR_OFFSET - (stub_end - vma->vm_start);
	return file;
}

bool ehprof_moved_code_find(const struct vm_area_struct *vma,
			    struct ehprof_code_origin *origin)
{
	ehprof_assert(rcu_read_lock_held());
	ehprof_assert_mmap_locked(vma->vm_mm);
	origin->file = identify_program(vma, origin);
	if (!origin->file)
		origin->file = identify_packed(vma, origin);
	if (!origin->file)
		origin->file = identify_library(vma, origin);
	return origin->file;
}
