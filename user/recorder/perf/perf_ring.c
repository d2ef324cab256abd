// SPDX-License-Identifier: GPL-2.0-or-later
/* The reader's side of perf's rings. */
#include "recorder/perf/perf_ring.h"

#include <sys/mman.h>
#include <unistd.h>

bool perf_ring_map(struct perf_ring *ring, int fd, uint32_t size)
{
	size_t page = (size_t)getpagesize();
	uint8_t *base = fd < 0 ? MAP_FAILED :
				 mmap(NULL, page + size, PROT_READ | PROT_WRITE,
				      MAP_SHARED, fd, 0);

	*ring = (struct perf_ring){ fd };
	if (base != MAP_FAILED)
		*ring = (struct perf_ring){ fd, (void *)base, base + page,
					    size };
	return ring->page;
}

void perf_ring_close(struct perf_ring *ring)
{
	if (ring->page)
		munmap(ring->page, (size_t)getpagesize() + ring->size);
	close_at(&ring->fd);
	*ring = (struct perf_ring){ -1 };
}

/* Only the low half counts, since a 32-bit kernel's positions wrap there. */
static uint32_t bytes_since(const struct perf_ring *ring, uint64_t position)
{
	uint32_t bytes = (uint32_t)(ring->page->head - position);

	/* Pairs with the barrier in the kernel's perf_output_put_handle(). */
	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return MIN(bytes, ring->size);
}

uint32_t perf_ring_read(struct perf_ring *ring, struct buf *scratch,
			perf_record_fn *handle, void *context)
{
	uint64_t start, tail, head;

	if (!ring->page)
		return UINT32_MAX;
	start = tail = ring->page->tail;
	head = start + bytes_since(ring, start);
	while (tail != head) {
		uint32_t at = (uint32_t)tail & (ring->size - 1);
		const struct perf_header *record =
			(const void *)(ring->data + at);
		uint32_t size = record->size, first = ring->size - at;

		if (!size || size % 8 || size > head - tail)
			break;
		if (size > first) {
			buf_truncate(scratch, 0);
			buf_add(scratch, record, first);
			buf_add(scratch, ring->data, size - first);
			record = (const void *)scratch->data;
		}
		handle(context, ring, record);
		tail += size;
	}
	if (head == start)
		return ring->size;
	/* The records are read before their room is given back. */
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	ring->page->tail = head;
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	/* A record of an impossible size is skipped, with all that follows it. */
	return tail != head ? 0 : ring->size - bytes_since(ring, start);
}
