/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One ring that perf writes records to. */
#ifndef EHPROF_RECORDER_PERF_PERF_RING_H
#define EHPROF_RECORDER_PERF_PERF_RING_H

#include "recorder/perf/perf_abi.h"
#include "util/buf.h"

struct perf_ring {
	int fd; /* of the event that owns it, or -1 */
	struct perf_ring_page *page; /* NULL unless it is mapped */
	const uint8_t *data;
	uint32_t size;
	uint64_t last_time; /* for its reader: of the newest record */
};

/* @record is entire, aligned and lent for the call. */
typedef void perf_record_fn(void *context, struct perf_ring *ring,
			    const struct perf_header *record);

/* Takes @fd. Returns false with errno set. */
bool perf_ring_map(struct perf_ring *ring, int fd, uint32_t size);
void perf_ring_close(struct perf_ring *ring);
/* Hands over every record. Returns the least room that the ring had meanwhile. */
uint32_t perf_ring_read(struct perf_ring *ring, struct buf *scratch,
			perf_record_fn *handle, void *context);

#endif
