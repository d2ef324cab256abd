// SPDX-License-Identifier: GPL-2.0-or-later
/* Checks the records from the rings. */
#include "backend/record_check.h"

const struct ehprof_mappings *
record_as_mappings(const struct ehprof_record *record)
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
	const struct ehprof_stack_copy *spill =
		(const void *)(sample_interp_words(sample) + sample->nr_interp);
	size_t left = sample->record.size - sample_bytes(sample);
	const struct ehprof_segment *extent;

	if (!take(&left, sizeof(*spill)) || spill->segment_bytes % 8 ||
	    !take(&left, spill->segment_bytes) ||
	    !take(&left, spill->nr_mappings * sizeof(struct ehprof_mapping)))
		return NULL;
	left = spill->segment_bytes;
	extent = stack_copy_segments(spill);
	for (unsigned int i = 0; i < spill->nr_segments; i++) {
		if (!take(&left, sizeof(*extent)) ||
		    !take(&left, extent->size) ||
		    (extent->size | extent->address) % 8 ||
		    extent->address + extent->size < extent->address)
			return NULL;
		extent = segment_next(extent);
	}
	return spill;
}
