// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The rings. Ordering:
 *
 *   module                        reader
 *   load-acquire tail   (A)       load-acquire head   (C)
 *   write the record              read the record
 *   store-release head  (B)       store-release tail  (D)
 *
 * B pairs with C, so a record is complete before it is read. D pairs with A, so it
 * has been read before it is overwritten.
 */
#include "core/ring.h"

#include "arch/caches.h"

/* A virtual cache can hide either side's writes, until another process has run. */
static void share(const struct ehprof_ring *ring)
{
	if (IS_ENABLED(CONFIG_CPU_CACHE_VIVT) &&
	    current->active_mm == ring->reader)
		ehprof_virtual_cache_flush();
}

int ehprof_ring_map(struct ehprof_ring *ring, struct vm_area_struct *vma)
{
	if (!(vma->vm_flags & VM_SHARED) ||
	    vma->vm_end - vma->vm_start != PAGE_SIZE + ring->size)
		return -EINVAL;
	ring->reader = vma->vm_mm;
	share(ring);
	return remap_vmalloc_range(vma, ring->shared, 0);
}

bool ehprof_ring_is_empty(const struct ehprof_ring *ring)
{
	share(ring);
	return READ_ONCE(ring->head) == READ_ONCE(ring->shared->tail);
}

/* A tail that makes no sense leaves no room. */
static u32 free_bytes(const struct ehprof_ring *ring)
{
	u32 used = ring->head - smp_load_acquire(&ring->shared->tail); /* A */

	return used > ring->size ? 0 : (ring->size - used) & ~7U;
}

static u32 bytes_to_end(const struct ehprof_ring *ring)
{
	return ring->size - (ring->head & (ring->size - 1));
}

u32 ehprof_ring_room(const struct ehprof_ring *ring)
{
	u32 room = free_bytes(ring), to_end = bytes_to_end(ring);

	return room <= to_end ? room : max(to_end, room - to_end);
}

u32 ehprof_ring_spare_room(const struct ehprof_ring *ring)
{
	u32 room = free_bytes(ring), kept = ring->size / 8;

	return room <= kept ? 0 : min(room - kept, ehprof_ring_room(ring));
}

void *ehprof_ring_reserve(struct ehprof_ring *ring, u32 size)
{
	u32 room = free_bytes(ring), to_end = bytes_to_end(ring);
	u32 padding = size <= to_end ? 0 : to_end;

	if (size > room || padding > room - size)
		return NULL;
	ring->padding = padding;
	return ring->data + ((ring->head + padding) & (ring->size - 1));
}

bool ehprof_ring_commit(struct ehprof_ring *ring, u32 size, bool urgent)
{
	u32 head = ring->head + ring->padding + size, tail;

	if (ring->padding)
		*(struct ehprof_record *)(ring->data + ring->size -
					  ring->padding) =
			(struct ehprof_record){ ring->padding,
						EHPROF_RECORD_PAD };
	WRITE_ONCE(ring->head, head);
	share(ring);
	smp_store_release(&ring->shared->head, head); /* B */
	share(ring);

	tail = READ_ONCE(ring->shared->tail);
	if ((!urgent && head - tail < ring->size / 4) ||
	    ring->woken_at == tail + 1)
		return false;
	ring->woken_at = tail + 1;
	return true;
}
