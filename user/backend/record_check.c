// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks the records from the rings. */
#include "backend/record_check.h"

const struct ehprof_mappings *
record_check_mappings(const struct ehprof_record *record)
{
	const struct ehprof_mappings *list = (const void *)record;

	if (record->size < sizeof(*list) ||
	    list->nr_mappings > (record->size - sizeof(*list)) /
					sizeof(struct ehprof_mapping))
		return NULL;
	return list;
}

static bool take(size_t *left, uint64_t size)
{
	if (size > *left)
		return false;
	*left -= (size_t)size;
	return true;
}

const struct ehprof_stack_copy *
sample_stack_copy(const struct ehprof_sample *sample)
{
	const struct ehprof_stack_copy *copy =
		(const void *)(sample_interp_words(sample) + sample->nr_interp);
	size_t left = sample->record.size - sample_bytes(sample);
	const struct ehprof_segment *segment;

	if (!take(&left, sizeof(*copy)) || copy->segment_bytes % 8 ||
	    !take(&left, copy->segment_bytes) ||
	    !take(&left, copy->nr_mappings * sizeof(struct ehprof_mapping)))
		return NULL;
	left = copy->segment_bytes;
	segment = stack_copy_segments(copy);
	for (unsigned int i = 0; i < copy->nr_segments; i++) {
		if (!take(&left, sizeof(*segment)) ||
		    !take(&left, segment->size) ||
		    (segment->size | segment->address) % 8 ||
		    segment->address + segment->size < segment->address)
			return NULL;
		segment = segment_next(segment);
	}
	return copy;
}
