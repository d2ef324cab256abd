// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the executable mappings of a process. */
#include "recorder/perf/address_space.h"

#include "ehprof/regs.h"

/* The kernel's usual limit, which only code that was unmapped can add up to. */
#define MAX_RANGES 65535

void address_space_free(address_space *space)
{
	vec_for_each(range, space)
		mapped_file_put(range->file);
	vec_free(space);
}

void address_space_copy(address_space *to, const address_space *from)
{
	vec_append(to, from->items, from->count);
	vec_for_each(range, to)
		mapped_file_get(range->file);
}

static bool fits_frames(const struct code_range *range)
{
	return range->end < EHPROF_FRAME_GUESSED &&
	       (!range->file ||
		!(((range->start - range->base) | (range->end - range->base)) >>
		  EHPROF_FRAME_OFFSET_BITS));
}

/* A compiler that flips the rights of pages one by one would leave a range for each. */
static void add_piece(address_space *pieces, struct code_range piece)
{
	struct code_range *last =
		pieces->count ? &pieces->items[pieces->count - 1] : NULL;

	if (piece.start >= piece.end)
		return;
	if (last && !last->file && !piece.file && last->end == piece.start) {
		last->end = piece.end;
		return;
	}
	mapped_file_get(piece.file);
	vec_push(pieces, piece);
}

void address_space_map(address_space *space, struct code_range range)
{
	/* These take in the neighbours that it only touches. */
	size_t first = vec_count_while(each, space, each->end < range.start);
	size_t end = vec_count_while(each, space, each->start <= range.end);
	AUTO_VEC address_space pieces = { 0 };
	struct code_range rest;

	if (first < end) {
		rest = space->items[first];
		rest.end = MIN(rest.end, range.start);
		add_piece(&pieces, rest);
	}
	if (fits_frames(&range) && space->count < MAX_RANGES - 1)
		add_piece(&pieces, range);
	if (first < end) {
		rest = space->items[end - 1];
		rest.start = MAX(rest.start, range.end);
		add_piece(&pieces, rest);
	}
	mapped_file_put(range.file);
	for (size_t i = first; i < end; i++)
		mapped_file_put(space->items[i].file);
	vec_reserve(space, pieces.count + 1);
	memmove(space->items + first + pieces.count, space->items + end,
		(space->count - end) * sizeof(range));
	for (size_t i = 0; i < pieces.count; i++)
		space->items[first + i] = pieces.items[i];
	space->count += pieces.count - (end - first);
}

const struct code_range *address_space_find(const address_space *space,
					    uint64_t address)
{
	size_t at = vec_count_while(each, space, each->end <= address);

	return at < space->count && space->items[at].start <= address ?
		       &space->items[at] :
		       NULL;
}

void code_range_add_mapping(const struct code_range *range,
			    const struct process_user *user, uint32_t tid,
			    uint32_t isa, uint64_t now_ns, struct buf *out)
{
	struct ehprof_mapping mapping = { range->start, range->end };
	struct mapped_file *file = range->file;

	if (file) {
		mapping.bias = EHPROF_FRAME(file->id, 0) - range->base;
		file->used_ns = now_ns;
		file->user = *user;
		file->isa = isa;
		file->place.tid = tid;
		file->place.start = range->start;
		file->place.end = range->end;
	}
	buf_add(out, &mapping, sizeof(mapping));
}
