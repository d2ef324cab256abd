/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Checks the records from the rings, and finds their parts. */
#ifndef EHPROF_BACKEND_RECORD_CHECK_H
#define EHPROF_BACKEND_RECORD_CHECK_H

#include "ehprof/ioctl.h"
#include "ehprof/records.h"
#include "ehprof/unwind/unwinder.h"

/* @record is entire, aligned and lent for the call. */
typedef void record_fn(void *context, const struct ehprof_record *record);

static inline const uint64_t *sample_kernel(const struct ehprof_sample *sample)
{
	return (const uint64_t *)(sample + 1);
}

static inline const uint64_t *sample_user(const struct ehprof_sample *sample)
{
	return sample_kernel(sample) + sample->nr_kernel;
}

static inline const uint64_t *
sample_interp_words(const struct ehprof_sample *sample)
{
	return sample_user(sample) + sample->nr_user;
}

/* The size of @sample without its stack copy. */
static inline size_t sample_bytes(const struct ehprof_sample *sample)
{
	return sizeof(*sample) +
	       sizeof(uint64_t) * ((size_t)sample->nr_kernel + sample->nr_user +
				   sample->nr_interp);
}

static inline bool sample_is_unlock(const struct ehprof_sample *sample)
{
	return sample->record.flags & EHPROF_SAMPLE_UNLOCK && sample->nr_kernel;
}

/* How many events @sample counts as: a short wait stands for several. */
static inline uint64_t sample_events(const struct ehprof_sample *sample)
{
	return sample->wait_ns && sample->weight > sample->wait_ns ?
		       sample->weight / sample->wait_ns :
		       1;
}

/* Each gives NULL if the record contradicts itself. */
static inline const struct ehprof_sample *
record_check_sample(const struct ehprof_record *record)
{
	const struct ehprof_sample *sample = (const void *)record;

	if (record->size < sizeof(*sample) ||
	    record->size < sample_bytes(sample) ||
	    sample->nr_user > EHPROF_MAX_USER_FRAMES ||
	    sample->stop_reason >= EHPROF_NR_STOP_REASONS)
		return NULL;
	return sample;
}

const struct ehprof_mappings *
record_check_mappings(const struct ehprof_record *record);
/* Its mappings and all its segments lie inside the record. */
const struct ehprof_stack_copy *
sample_stack_copy(const struct ehprof_sample *sample);

static inline const struct ehprof_mapping *
stack_copy_mappings(const struct ehprof_stack_copy *copy)
{
	return (const void *)((const uint8_t *)(copy + 1) +
			      copy->segment_bytes);
}

static inline const struct ehprof_segment *
stack_copy_segments(const struct ehprof_stack_copy *copy)
{
	return (const void *)(copy + 1);
}

static inline const struct ehprof_segment *
segment_next(const struct ehprof_segment *segment)
{
	return (const void *)((const uint8_t *)(segment + 1) + segment->size);
}

#endif
