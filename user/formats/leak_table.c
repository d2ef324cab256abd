// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Tells growth from a cache by when the blocks in use were allocated. Those of a leak
 * come from all of the recording, and those of a cache that has filled from its start.
 */
#include "formats/leak_table.h"

#include <inttypes.h>

#include "profile/heap_values.h"
#include "profile/sample_times.h"
#include "profile/units.h"
#include "util/text.h"

#define DEPTH 6
#define NR_SLICES 8
/* A steady leak leaves one half of the recording empty in 3% of cases with these. */
#define ENOUGH_SAMPLES 6

struct leak {
	uint32_t frames[DEPTH]; /* each an index of a name, plus one */
	int64_t bytes, blocks, nr_samples;
	int64_t first_ns, last_ns;
	int64_t slices[NR_SLICES];
};

struct leaks {
	VEC(struct leak) list;
	struct map index; /* gives a place in @list, plus one */
	const uint32_t *wanted;
};

static void leaks_free(struct leaks *leaks)
{
	vec_free(&leaks->list);
	map_free(&leaks->index);
}

static bool is_wanted(const struct map_slot *slot, const void *context)
{
	const struct leaks *leaks = context;

	return !memcmp(leaks->list.items[slot->number - 1].frames,
		       leaks->wanted, DEPTH * sizeof(*leaks->wanted));
}

static struct leak *leak_of(struct leaks *leaks, const struct profile *profile,
			    const struct frame_names *names,
			    const struct profile_sample *sample)
{
	struct leak fresh = { .first_ns = INT64_MAX };
	struct map_slot *slot;
	size_t depth = 0;

	for (uint32_t i = 0; i < sample->nr_frames && depth < DEPTH; i++) {
		const uint32_t *start =
			&names->starts[profile_frames(profile, sample)[i]];

		for (uint32_t at = start[1]; at > start[0] && depth < DEPTH;)
			fresh.frames[depth++] =
				FRAME_NAME(names->frames.items[--at]) + 1;
	}
	leaks->wanted = fresh.frames;
	slot = map_slot_for(&leaks->index,
			    hash_bytes(fresh.frames, sizeof(fresh.frames), 0),
			    is_wanted, leaks);
	leaks->wanted = NULL;
	if (!slot->number) {
		vec_push(&leaks->list, fresh);
		slot->number = leaks->list.count;
	}
	return &leaks->list.items[slot->number - 1];
}

static void find_leaks(struct leaks *leaks, const struct profile *profile,
		       const struct frame_names *names)
{
	int64_t slice_ns = profile->duration_ns / NR_SLICES + 1;

	vec_for_each(sample, &profile->samples) {
		struct leak *leak = NULL;

		for_each_time(time, profile, sample)
		{
			const int64_t *values =
				profile_time_values(profile, time);
			int64_t at_ns =
				MIN(time->offset_ns, profile->duration_ns);

			if (at_ns < 0 || values[HEAP_INUSE_SPACE] <= 0)
				continue;
			leak = leak ?: leak_of(leaks, profile, names, sample);
			leak->bytes += values[HEAP_INUSE_SPACE];
			leak->blocks += values[HEAP_INUSE_OBJECTS];
			leak->nr_samples++;
			leak->first_ns = MIN(leak->first_ns, at_ns);
			leak->last_ns = MAX(leak->last_ns, at_ns);
			leak->slices[at_ns / slice_ns] +=
				values[HEAP_INUSE_SPACE];
		}
	}
}

static bool has_any(const struct leak *leak, int first, int count)
{
	while (count--)
		if (leak->slices[first + count])
			return true;
	return false;
}

static const char *trend_of(const struct leak *leak)
{
	const int half = NR_SLICES / 2, quarter = NR_SLICES / 4;

	if (leak->nr_samples < ENOUGH_SAMPLES)
		return "-";
	if (!has_any(leak, half, half))
		return "settled";
	if (!has_any(leak, 0, half))
		return "recent";
	/* A cache with a few requests under way has nothing in the middle. */
	for (int first = 0; first < NR_SLICES; first += quarter)
		if (!has_any(leak, first, quarter))
			return "-";
	return "growing";
}

static void add_row(struct buf *out, const struct profile *profile,
		    const struct frame_names *names, const struct leak *leak)
{
	const struct view view = { profile, HEAP_INUSE_SPACE };
	char text[AMOUNT_SIZE];
	int64_t most = 0;

	buf_printf(out, "%10s %9" PRId64 " %8.1fs %8.1fs  ",
		   view_amount(&view, leak->bytes, text), leak->blocks,
		   (double)(profile->duration_ns - leak->first_ns) / 1e9,
		   (double)(profile->duration_ns - leak->last_ns) / 1e9);
	for (int i = 0; i < NR_SLICES; i++)
		most = MAX(most, leak->slices[i]);
	for (int i = 0; i < NR_SLICES; i++)
		buf_add_text(out, !leak->slices[i]	     ? "." :
				  leak->slices[i] < most / 2 ? "+" :
							       "#");
	buf_printf(out, "  %-7s  ", trend_of(leak));
	for (int i = 0; i < DEPTH && leak->frames[i]; i++) {
		buf_add_text(out, i ? " < " : "");
		text_add_printable(out,
				   names->list.items[leak->frames[i] - 1].text);
	}
	buf_add_char(out, '\n');
}

static int largest_first(const void *one, const void *other)
{
	const struct leak *a = one, *b = other;

	return COMPARE(b->bytes, a->bytes) ?:
		       memcmp(a->frames, b->frames, sizeof(a->frames));
}

void leak_table_add(struct buf *out, const struct profile *profile,
		    const struct frame_names *names, size_t limit,
		    const char *before)
{
	CLEANUP(leaks_free) struct leaks leaks = { 0 };
	size_t count;

	if (!profile_is_heap(profile) || profile->duration_ns <= 0)
		return;
	find_leaks(&leaks, profile, names);
	count = leaks.list.count;
	if (!count)
		return;
	vec_sort(&leaks.list, largest_first);
	buf_add_text(out, before);
	buf_add_text(
		out,
		"Allocated during the recording, and still in use:\n"
		"    IN USE    BLOCKS    OLDEST    NEWEST  WHEN      TREND    STACK\n");
	for (size_t i = 0; i < MIN(limit ?: count, count); i++)
		add_row(out, profile, names, &leaks.list.items[i]);
	if (limit && count > limit)
		buf_printf(out, "and %zu more\n", count - limit);
}
