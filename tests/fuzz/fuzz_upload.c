// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Takes any upload through the module's checks. What they accept must fit the
 * limits, and be safe to interpret at any offset of its range.
 */
#include <assert.h>

#include "ehprof/unwind/cfi.h"
#include "unwind/upload_check.h"
#include "util/memory.h"

#define MAX_LOOKUPS 16
#define BUDGET 2000

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* What the module's arithmetic and frame words take for granted. */
static void check_limits(const struct ehprof_upload *upload)
{
	uint64_t last = EHPROF_FRAME(1, upload->end - 1);

	assert(upload->nr_entries <=
	       EHPROF_MAX_TABLE_BYTES / sizeof(struct ehprof_index_entry));
	assert(upload->size <= EHPROF_MAX_TABLE_BYTES);
	assert(EHPROF_FRAME_ID(last) == 1);
	assert(EHPROF_FRAME(1, upload->start) <= last);
	assert(!upload->nr_entries ||
	       upload->end - 1 - upload->start <= INT32_MAX);
}

static void interpret(const struct ehprof_table *table, unsigned int isa,
		      uint64_t offset)
{
	struct ehprof_cfi cfi = { .table = *table };
	s32 budget = BUDGET;
	enum ehprof_stop_reason end =
		ehprof_cfi_interpret(&cfi, ehprof_isa_info(isa),
				     table->first_frame + offset, &budget);

	assert(end < EHPROF_NR_STOP_REASONS && budget <= BUDGET);
	assert(end || cfi.ra_column < EHPROF_NR_COLUMNS);
}

/* The input is a struct ehprof_upload, then its index, then its bytes. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct ehprof_upload upload;
	struct ehprof_table table;
	size_t index_bytes;
	unsigned int isa;

	if (size < sizeof(upload))
		return 0;
	memcpy(&upload, data, sizeof(upload));
	if (!ehprof_upload_is_sane(&upload))
		return 0;
	check_limits(&upload);
	index_bytes = upload.nr_entries * sizeof(*table.index);
	if (index_bytes + upload.size > size - sizeof(upload))
		return 0;

	/* A block each, so that a read past either is caught. */
	data += sizeof(upload);
	AUTO_FREE void *index = xmemdup(data, index_bytes);
	AUTO_FREE void *bytes = xmemdup(data + index_bytes, upload.size);

	table = (struct ehprof_table){ EHPROF_FRAME(1, upload.start), index,
				       bytes, upload.nr_entries, upload.size };
	if (!ehprof_index_is_sane(&table))
		return 0;
	isa = 1 + upload.id % (EHPROF_NR_ISAS - 1);
	interpret(&table, isa, upload.end - upload.start - 1);
	for (uint32_t i = 0; i < MIN(table.nr_entries, MAX_LOOKUPS); i++)
		interpret(&table, isa,
			  ((uint32_t)table.index[i].start +
			   upload.index_address % 256) %
				  (upload.end - upload.start));
	return 0;
}
