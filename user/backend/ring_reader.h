/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The reader's side of the rings. */
#ifndef EHPROF_BACKEND_RING_READER_H
#define EHPROF_BACKEND_RING_READER_H

#include <stdint.h>

#include "ehprof/records.h"
#include "util/error.h"
#include "util/vec.h"

struct ring {
	struct ehprof_ring_header *header;
	const uint8_t *data;
	uint32_t size;
};

struct rings {
	int device;
	uint32_t ring_bytes;
	VEC(struct ring) mapped;
};

/* @record is whole, aligned and lent for the call. */
typedef void record_fn(void *context, const struct ehprof_record *record);

struct error *rings_map(struct rings *rings, int device, uint32_t ring_bytes);
void rings_unmap(struct rings *rings);
/* Hands over every record, and maps the rings of CPUs that are new. */
void rings_drain(struct rings *rings, record_fn *handle, void *context);
void ring_drain(const struct ring *ring, record_fn *handle, void *context);

#endif
