// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the record for an address, in the one form of .eh_frame that the reader writes. */
#include "ehprof/unwind/cfi.h"

/* The reader writes each CIE as version 1, with "zR" and then 'S', 'C' or both. */
static __always_inline bool parse_cie(struct ehprof_cursor *cur,
				      struct ehprof_cie *cie)
{
	u8 version = cursor_u8(cur), letter = cursor_u8(cur);

	if (version != 1 || letter != 'z' || cursor_u8(cur) != 'R')
		return false;
	letter = cursor_u8(cur);
	cie->signal_frame = letter == 'S';
	letter = cie->signal_frame ? cursor_u8(cur) : letter;
	cie->call_sites_only = letter == EHPROF_AUGMENT_CALL_SITES;
	letter = cie->call_sites_only ? cursor_u8(cur) : letter;
	cie->code_align = cursor_uleb(cur);
	cie->data_align = cursor_sleb(cur);
	cie->ra_column = cursor_u8(cur);
	cursor_skip(cur, 2); /* the size of its data, and the encoding */
	cie->program = *cur;
	return !letter && !cur->failed && !(cie->code_align >> 16);
}

/* The last entry that starts at or below @offset, if the first one does. */
static const struct ehprof_index_entry *search(const struct ehprof_table *table,
					       s32 offset)
{
	const struct ehprof_index_entry *entry = table->index;
	size_t count = table->nr_entries;

	while (count > 1) {
		size_t half = count >> 1;

		if (entry[half].start <= offset)
			entry += half;
		count -= half;
	}
	return entry;
}

static __always_inline bool record_at(const struct ehprof_table *table,
				      u32 offset, struct ehprof_cursor *body,
				      u32 *id)
{
	cursor_init_table(body, table);
	cursor_skip(body, offset);
	cursor_split(body, cursor_unsigned(body, 4), body);
	*id = (u32)cursor_unsigned(body, 4);
	return !body->failed;
}

enum ehprof_stop_reason ehprof_fde_find(struct ehprof_cfi *cfi, u64 frame,
					u32 *distance)
{
	const struct ehprof_table *table = &cfi->table;
	u64 offset = frame - table->first_frame, size;
	const struct ehprof_index_entry *entry;
	struct ehprof_cursor fde, cie;
	u32 id, skipped;

	if (!table->nr_entries || offset >> 31)
		return EHPROF_STOP_NO_INFO;
	entry = search(table, (s32)offset);
	if (entry->start > (s32)offset)
		return EHPROF_STOP_NO_INFO;
	if (!record_at(table, entry->fde, &fde, &id) || !id ||
	    !record_at(table, (u32)(fde.pos - table->bytes) - 4 - id, &cie,
		       &id) ||
	    id || !parse_cie(&cie, &cfi->cie))
		return EHPROF_STOP_BAD_INFO;

	cursor_skip(&fde, 4); /* the index says where the code is */
	size = cursor_unsigned(&fde, 4);
	/* An FDE for a function's tail has its whole program, and says how far in it starts. */
	skipped = cursor_u8(&fde) ? (u32)cursor_unsigned(&fde, 4) : 0;
	if (fde.failed)
		return EHPROF_STOP_BAD_INFO;
	cfi->program = fde;
	*distance = (u32)offset - (u32)entry->start + skipped;
	return *distance - skipped < size ? EHPROF_STOP_NONE :
					    EHPROF_STOP_NO_INFO;
}
