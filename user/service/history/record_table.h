/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that the history's samples refer to, each stored once and packed. A record
 * takes about 20 bytes here, and five times as many in a profile's tables.
 */
#ifndef EHPROF_SERVICE_HISTORY_RECORD_TABLE_H
#define EHPROF_SERVICE_HISTORY_RECORD_TABLE_H

#include "util/buf.h"

/* All but a string are a list of other records' ids, then a list of numbers. */
enum record_kind {
	RECORD_STRING,
	RECORD_MAPPING, /* file, build id; start, limit, offset, flags */
	RECORD_FUNCTION, /* name, system name, file; first line */
	RECORD_LOCATION, /* mapping, functions; address, lines and columns */
	RECORD_LABELS, /* the key, text and unit of each */
	RECORD_THREAD, /* labels; the number of each that has no text */
	NR_RECORD_KINDS
};

/* The id 0 means none. All zero is empty. */
struct record_table {
	char *bytes;
	size_t size, capacity;
	struct record_slot {
		uint32_t offset; /* in @bytes, plus one; 0 if the id is free */
		uint32_t next; /* in its bucket, or the next free id */
	} * slots;
	uint32_t nr_ids, max_ids, first_free;
	uint32_t nr_kept, nr_added; /* by the last sweep, and since */
	uint32_t *buckets, nr_buckets;
};

/* A record that is being read. It goes stale when the table changes. */
struct record {
	enum record_kind kind;
	uint32_t nr_ids;
	const uint8_t *at, *end;
};

/* These are for bytes that we packed ourselves. */
static inline uint64_t unpack_varint(const uint8_t **at)
{
	uint64_t number = *(*at)++;

	if (number < 0x80)
		return number;
	number -= 0x80;
	for (unsigned int shift = 7;; shift += 7) {
		number |= (uint64_t)(**at & 0x7f) << shift;
		if (*(*at)++ < 0x80)
			return number;
	}
}

/* The next id or number. Zeros at the end are not stored. */
static inline uint64_t record_next(struct record *record)
{
	return record->at < record->end ? unpack_varint(&record->at) : 0;
}

void record_table_free(struct record_table *table);
/* Gives the id of the record whose packed ids and numbers, or text, are @body. */
uint32_t record_table_add(struct record_table *table, enum record_kind kind,
			  size_t nr_ids, const void *body, size_t size);
struct record record_table_get(const struct record_table *table, uint32_t id);
/* Sets @used, which has nr_ids entries, for @id and all that it refers to. */
void record_table_mark(const struct record_table *table, uint32_t id,
		       bool *used);
/* Frees the other records. Returns how many are left, which keep their ids. */
size_t record_table_sweep(struct record_table *table, const bool *used);
size_t record_table_bytes(const struct record_table *table);

#endif
