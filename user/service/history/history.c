// SPDX-License-Identifier: GPL-2.0-or-later
/* Keeps the history within its span and its limit. */
#include "service/history/history.h"

#include <unistd.h>

#include "formats/profile_read.h"
#include "profile/thin.h"
#include "recorder/recorder_limits.h"
#include "service/history/history_pprof.h"
#include "util/free_memory.h"
#include "util/memory_turns.h"

#define BYTES_PER_CPU (1 << 20)
#define LEAST_BYTES (64 << 10)
#define SHARE_OF_FREE_MEMORY 64
#define MALLOC_BYTES 16
#define SWEEP_DIVISOR 4

size_t history_default_limit(size_t nr_events, uint32_t rate_hz)
{
	uint64_t cpus = (uint64_t)MAX(sysconf(_SC_NPROCESSORS_ONLN), 2);
	uint64_t all = MIN(cpus * BYTES_PER_CPU * rate_scale(rate_hz),
			   free_memory_bytes() / SHARE_OF_FREE_MEMORY);

	return (size_t)MAX(all / nr_events, LEAST_BYTES);
}

static size_t cost_of(const struct chunk *chunk)
{
	return MALLOC_BYTES + sizeof(*chunk) + chunk->size;
}

size_t history_bytes(const struct history *history)
{
	return history->chunk_bytes + record_table_bytes(&history->table);
}

static void drop_oldest(struct history *history)
{
	struct chunk *chunk = history->first;

	history->first = chunk->next;
	if (!history->first)
		history->last = NULL;
	history->chunk_bytes -= cost_of(chunk);
	free(chunk);
}

void history_clear(struct history *history)
{
	while (history->first)
		drop_oldest(history);
	record_table_free(&history->table);
	history->swept_bytes = history->last_growth = 0;
}

/* Returns NULL if the chunk is too large for that. */
static struct profile *unpack(const struct history *history,
			      const struct chunk *chunk)
{
	AUTO_BUF struct buf pprof = { 0 };
	struct profile *profile = NULL;

	history_pprof_of_chunk(history, chunk, &pprof);
	error_free(profile_read_bytes(pprof.data, pprof.size, &profile));
	return profile;
}

/* Puts @profile, packed with @table, in place of the chunk at @link. */
static void replace(struct history *history, struct chunk **link,
		    struct record_table *table, const struct profile *profile)
{
	struct chunk *old = *link, *fresh = chunk_pack(table, profile);

	fresh->next = old->next;
	fresh->interval = old->interval;
	fresh->start_ns = old->start_ns;
	fresh->duration_ns = old->duration_ns;
	fresh->is_thinned = old->is_thinned;
	fresh->is_thinnest = old->is_thinnest;
	history->chunk_bytes += cost_of(fresh) - cost_of(old);
	if (history->last == old)
		history->last = fresh;
	*link = fresh;
	free(old);
}

/* A record that outlives a burst keeps all ids below its own in the table. */
static void renumber(struct history *history)
{
	struct record_table table = { 0 };

	for (struct chunk **link = &history->first; *link;
	     link = &(*link)->next) {
		AUTO_PROFILE struct profile *profile = NULL;

		if (!(*link)->size)
			continue;
		profile = unpack(history, *link) ?: profile_new();
		replace(history, link, &table, profile);
	}
	record_table_free(&history->table);
	history->table = table;
}

static size_t sweep_table(struct history *history)
{
	struct record_table *table = &history->table;
	AUTO_FREE bool *used = xcalloc(table->nr_ids + 1, sizeof(*used));
	AUTO_FREE struct chunk_reader *reader = xcalloc(1, sizeof(*reader));

	for (struct chunk *at = history->first; at; at = at->next) {
		chunk_reader_start(reader, at);
		while (chunk_reader_next(reader)) {
			record_table_mark(table, reader->thread, used);
			vec_for_each(id, &reader->locations)
				if (!used[*id])
					record_table_mark(table, *id, used);
		}
	}
	chunk_reader_free(reader);
	return record_table_sweep(table, used);
}

static void sweep(struct history *history)
{
	size_t nr_used = sweep_table(history);
	size_t nr_free = history->table.nr_ids - nr_used;

	if (nr_free > nr_used &&
	    nr_free * sizeof(struct record_slot) > history->limit / 8)
		renumber(history);
	history->swept_bytes = record_table_bytes(&history->table);
}

static void thin(struct history *history, struct chunk **link)
{
	AUTO_PROFILE struct profile *profile = unpack(history, *link);
	uint32_t nr_parts = (*link)->nr_parts;

	if (profile) {
		struct profile *thinned =
			profile_thin(profile, NULL, nr_parts / 2);

		profile_free(profile);
		profile = thinned;
		replace(history, link, &history->table, profile);
	}
	(*link)->is_thinned |= (*link)->nr_parts < nr_parts;
	(*link)->is_thinnest = (*link)->nr_parts >= nr_parts - nr_parts / 8;
}

/*
 * Halves the oldest of the larger chunks, until a quarter of all their bytes have
 * been through that. Returns false if none can be any thinner.
 */
static bool thin_some(struct history *history)
{
	size_t count = 0, total = 0, done = 0;

	for (const struct chunk *at = history->first; at; at = at->next) {
		count += at->size && !at->is_thinnest;
		total += at->is_thinnest ? 0 : at->size;
	}
	for (struct chunk **link = &history->first;
	     count && *link && done <= total / 4; link = &(*link)->next) {
		if ((*link)->is_thinnest || (*link)->size < total / count)
			continue;
		done += (*link)->size;
		thin(history, link);
	}
	return count;
}

static void shrink_to(struct history *history, size_t limit)
{
	if (history_bytes(history) <= limit)
		return;
	IN_MEMORY_TURN();

	/* A sweep reads every sample, so each must gain a good deal. */
	limit -= limit / 8;
	if (record_table_bytes(&history->table) > history->swept_bytes)
		sweep(history);
	while (history_bytes(history) > limit) {
		size_t before = history->chunk_bytes;

		if (!thin_some(history))
			while (history->first &&
			       history->chunk_bytes >= before - before / 8)
				drop_oldest(history);
		sweep(history);
	}
}

void history_make_room(struct history *history)
{
	/* The table grows in steps, so one profile can add more than the last. */
	shrink_to(history, history->limit - MIN(2 * history->last_growth,
						history->limit / 4));
}

void history_add(struct history *history, const struct profile *profile,
		 uint64_t interval)
{
	size_t before = history_bytes(history);
	struct chunk *chunk = chunk_pack(&history->table, profile);
	int64_t horizon_ns = chunk->start_ns + chunk->duration_ns -
			     (int64_t)history->span_ns;
	bool has_expired = false;

	chunk->interval = interval;
	*(history->last ? &history->last->next : &history->first) = chunk;
	history->last = chunk;
	history->chunk_bytes += cost_of(chunk);
	history->last_growth = history_bytes(history) - before;
	history->period = profile->period ?: history->period;
	while (history->first->interval + 1 < interval &&
	       history->first->start_ns + history->first->duration_ns <
		       horizon_ns) {
		drop_oldest(history);
		has_expired = true;
	}
	/* This counts records, since a sweep leaves the ids' memory as it was. */
	if (has_expired &&
	    history->table.nr_added > history->table.nr_kept / SWEEP_DIVISOR)
		sweep(history);
	shrink_to(history, history->limit);
}
