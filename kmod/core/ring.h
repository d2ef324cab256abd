/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A ring with one writer at a time, shared with a reader that is not trusted. */
#ifndef EHPROF_CORE_RING_H
#define EHPROF_CORE_RING_H

#include "compat/compat.h"
#include "ehprof/records.h"

struct ehprof_ring {
	struct ehprof_ring_header *shared;
	const struct mm_struct *reader; /* for comparison only */
	u8 *data;
	u32 size;
	u32 head; /* the true one; the shared copy is only ever written */
	u32 padding; /* before the reserved record */
	u32 woken_at; /* the tail when the reader was last woken, plus 1 */
};

int ehprof_ring_map(struct ehprof_ring *ring, struct vm_area_struct *vma);
bool ehprof_ring_is_empty(const struct ehprof_ring *ring);

/* The size of the largest record that fits now. */
u32 ehprof_ring_room(const struct ehprof_ring *ring);
/* The same for optional data, which leaves an eighth free for samples. */
u32 ehprof_ring_spare_room(const struct ehprof_ring *ring);
/* Returns NULL if @size does not fit. A later call replaces the reservation. */
void *ehprof_ring_reserve(struct ehprof_ring *ring, u32 size);
/*
 * Publishes the first @size reserved bytes. Returns true if the reader should
 * be woken: the ring is filling or the record @urgent, and it has not been yet.
 */
bool ehprof_ring_commit(struct ehprof_ring *ring, u32 size, bool urgent);

#endif
