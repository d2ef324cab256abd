// SPDX-License-Identifier: GPL-2.0-or-later
/* The reader's side of the rings. kmod/core/ring.c explains the ordering. */
#include "backend/ring_reader.h"

#include <sys/mman.h>
#include <unistd.h>

static struct error *map_next_ring(struct ring_reader *rings)
{
	size_t page = (size_t)sysconf(_SC_PAGESIZE),
	       index = rings->mapped.count;
	struct ring ring = { .size = index ? rings->ring_bytes :
					     EHPROF_REPORT_RING_BYTES };
	uint8_t *base = mmap(NULL, page + ring.size, PROT_READ | PROT_WRITE,
			     MAP_SHARED, rings->device,
			     (off_t)(index * EHPROF_RING_STRIDE));

	if (base == MAP_FAILED)
		return error_from_errno("cannot map the module's rings");
	/* A child that kept the mapping would keep the capture alive. */
	madvise(base, page + ring.size, MADV_DONTFORK);
	ring.header = (void *)base;
	ring.data = base + page;
	vec_push(&rings->mapped, ring);
	return NULL;
}

static struct error *map_new_rings(struct ring_reader *rings)
{
	while (!rings->mapped.count ||
	       rings->mapped.count <
		       __atomic_load_n(&rings->mapped.items[0].header->nr_rings,
				       __ATOMIC_ACQUIRE))
		TRY(map_next_ring(rings));
	return NULL;
}

struct error *ring_reader_map(struct ring_reader *rings, int device,
			      uint32_t ring_bytes)
{
	rings->device = device;
	rings->ring_bytes = ring_bytes;
	return map_new_rings(rings);
}

void ring_reader_unmap(struct ring_reader *rings)
{
	vec_for_each(ring, &rings->mapped)
		munmap(ring->header,
		       (size_t)(ring->data - (uint8_t *)ring->header) +
			       ring->size);
	vec_free(&rings->mapped);
}

void ring_reader_drain_one(const struct ring *ring, record_fn *handle,
			   void *context)
{
	uint32_t head = __atomic_load_n(&ring->header->head, __ATOMIC_ACQUIRE);
	uint32_t tail = ring->header->tail;

	while (tail != head && head - tail <= ring->size && tail % 8 == 0) {
		uint32_t at = tail & (ring->size - 1);
		const struct ehprof_record *record =
			(const void *)(ring->data + at);
		uint32_t size = record->size;

		if (!size || size % 8 || size > head - tail ||
		    size > ring->size - at)
			break;
		handle(context, record);
		tail += size;
		__atomic_store_n(&ring->header->tail, tail, __ATOMIC_RELEASE);
	}
	/* A record of an impossible size is skipped, with all that follows it. */
	if (tail != head)
		__atomic_store_n(&ring->header->tail, head, __ATOMIC_RELEASE);
}

void ring_reader_drain(struct ring_reader *rings, record_fn *handle,
		       void *context)
{
	/* A ring that cannot be mapped fills, and its drops are counted. */
	error_free(map_new_rings(rings));
	vec_for_each(ring, &rings->mapped)
		ring_reader_drain_one(ring, handle, context);
}
