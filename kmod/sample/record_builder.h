/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A sample's record while it is being written in a CPU's ring, and who adds to it. */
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

#define EHPROF_STACK_BYTES (EHPROF_MAX_USER_FRAMES * sizeof(u64))

/* user_stack.c: the CPU's unwinder has the registers, and the record that much room. */
void ehprof_user_stack_add(struct ehprof_cpu_state *cpu,
			   struct ehprof_record_builder *builder);
/* stack_copy.c: page faults are disabled. @locked says whether the mmap lock is held. */
void ehprof_stack_copy_add(struct ehprof_cpu_state *cpu,
			   struct ehprof_record_builder *builder, bool locked);
/*
 * user_page.c: copies whole words from within one page of the current task, if that is
 * ordinary memory and resident. Interrupts are off, and page faults are disabled.
 */
bool ehprof_user_page_read(unsigned long address, void *out, size_t size);

#endif
