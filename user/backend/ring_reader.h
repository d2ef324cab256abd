/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's side of the rings. */
#ifndef EHPROF_BACKEND_RING_READER_H
#define EHPROF_BACKEND_RING_READER_H

#include "backend/record_check.h"
#include "util/error.h"
#include "util/vec.h"

struct ring {
	struct ehprof_ring_header *header;
	const uint8_t *data;
	uint32_t size;
};

struct ring_reader {
	int device;
	uint32_t ring_bytes;
	VEC(struct ring) mapped;
};

struct error *ring_reader_map(struct ring_reader *rings, int device,
			      uint32_t ring_bytes);
void ring_reader_unmap(struct ring_reader *rings);
/* Hands over every record, and maps the rings of CPUs that are new. */
void ring_reader_drain(struct ring_reader *rings, record_fn *handle,
		       void *context);
void ring_reader_drain_one(const struct ring *ring, record_fn *handle,
			   void *context);

#endif
