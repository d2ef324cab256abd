/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What an upload must satisfy. Freestanding, so that it can be fuzzed. */
#ifndef EHPROF_UNWIND_UPLOAD_CHECK_H
#define EHPROF_UNWIND_UPLOAD_CHECK_H

#include "ehprof/ioctl.h"
#include "ehprof/records.h"
#include "ehprof/unwind/unwinder.h"

static inline bool ehprof_upload_is_sane(const struct ehprof_upload *upload)
{
	u64 index_bytes =
		(u64)upload->nr_entries * sizeof(struct ehprof_index_entry);

	return !upload->reserved && upload->start < upload->end &&
	       upload->end <= 1ULL << EHPROF_FRAME_OFFSET_BITS &&
	       (!upload->nr_entries ||
		upload->end - upload->start <= 1ULL << 31) &&
	       index_bytes + upload->size <= EHPROF_MAX_TABLE_BYTES;
}

/* The records themselves are checked as they are interpreted. */
static inline bool ehprof_index_is_sane(const struct ehprof_table *table)
{
	u32 i;

	for (i = 0; i < table->nr_entries; i++)
		if (table->index[i].fde >= table->size ||
		    (i && table->index[i].start < table->index[i - 1].start))
			return false;
	return true;
}

#endif
