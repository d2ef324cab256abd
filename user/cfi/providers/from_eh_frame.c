// SPDX-License-Identifier: GPL-2.0-or-later
/* The compiler's own call frame information, from .eh_frame or .debug_frame. */
#include "cfi/cfi_provider.h"

static void *eh_frame_open(struct cfi_context *context)
{
	return context->eh_frame;
}

static void *debug_frame_open(struct cfi_context *context)
{
	return context->debug_frame;
}

static void cover(void *index, uint64_t start, uint64_t end,
		  struct cfi_writer *out)
{
	size_t position = fde_index_search(index, start), size;
	const struct fde_record *record;

	while (start < end &&
	       (record = fde_index_advance(index, &position, start)) &&
	       record->fde.start < end) {
		start = record->fde.start + record->fde.size;
		/* A file can name one huge FDE many times, so read it only if it fits. */
		size = fde_index_full_size(index);
		if (!size || (cfi_writer_has_room(out, size) &&
			      fde_index_read_full(index)))
			cfi_writer_add_record(out, record);
	}
}

static bool function_at(void *index, uint64_t address, uint64_t *start)
{
	const struct fde_record *record = fde_index_at(index, address);

	if (record)
		*start = record->fde.start;
	return record;
}

const struct cfi_provider eh_frame_provider = {
	.origin = RULE_EH_FRAME,
	.open = eh_frame_open,
	.cover = cover,
	.function_at = function_at,
};

const struct cfi_provider debug_frame_provider = {
	.origin = RULE_DEBUG_FRAME,
	.open = debug_frame_open,
	.cover = cover,
	.function_at = function_at,
};
