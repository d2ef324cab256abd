/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A sample's record, while it is being written in a CPU's ring. */
#ifndef EHPROF_SAMPLE_RECORD_BUILDER_H
#define EHPROF_SAMPLE_RECORD_BUILDER_H

#include "sample/cpu_state.h"

struct ehprof_record_builder {
	struct ehprof_sample *sample;
	u32 size;
	u16 flags;
	u16 nr_kernel, nr_user, nr_interp;
	enum ehprof_stop_reason stop_reason;
};

/* Reserves @size bytes in all. Returns the record, which may move, or NULL. */
static inline u8 *
ehprof_record_builder_grow(struct ehprof_record_builder *builder,
			   struct ehprof_ring *ring, u32 size)
{
	void *record = ehprof_ring_reserve(ring, size);

	if (!record)
		return NULL;
	if (record != builder->sample)
		memmove(record, builder->sample, builder->size);
	builder->sample = record;
	return record;
}

#endif
