// SPDX-License-Identifier: GPL-2.0-or-later
/* Records end to end, each as its kind and count of ids, its size and its body. */
#include "service/history/record_table.h"

#include "formats/protobuf_packer.h"
#include "util/map.h"
#include "util/vec.h"

#define KIND_BITS 3
#define LEAST_BUCKETS 64
#define RECORDS_PER_BUCKET 2

void record_table_free(struct record_table *table)
{
	free(table->bytes);
	free(table->slots);
	free(table->buckets);
	memset(table, 0, sizeof(*table));
}

static inline struct record record_at(const char *bytes)
{
	const uint8_t *at = (const uint8_t *)bytes;
	uint32_t head = (uint32_t)unpack_varint(&at);
	size_t size = (size_t)unpack_varint(&at);

	return (struct record){ head & ((1 << KIND_BITS) - 1),
				head >> KIND_BITS, at, at + size };
}

struct record record_table_get(const struct record_table *table, uint32_t id)
{
	return record_at(table->bytes + table->slots[id].offset - 1);
}

static uint32_t *bucket_of(const struct record_table *table, const void *body,
			   size_t size)
{
	return &table->buckets[hash_bytes(body, size, 0) &
			       (table->nr_buckets - 1)];
}

/* Links each id anew: into its bucket, or else among the free, lowest first. */
static void link_slots(struct record_table *table)
{
	table->nr_buckets = LEAST_BUCKETS;
	while (table->nr_buckets * RECORDS_PER_BUCKET <= table->nr_ids)
		table->nr_buckets *= 2;
	free(table->buckets);
	table->buckets = xcalloc(table->nr_buckets, sizeof(*table->buckets));
	table->first_free = 0;
	for (uint32_t id = table->nr_ids; id-- > 1;) {
		uint32_t *first = &table->first_free;

		if (table->slots[id].offset) {
			struct record record = record_table_get(table, id);

			first = bucket_of(table, record.at,
					  (size_t)(record.end - record.at));
		}
		table->slots[id].next = *first;
		*first = id;
	}
}

/* Room to grow counts against the history's limit, so there is little of it. */
static size_t with_room(size_t count)
{
	return count + count / 8 + 64;
}

static uint32_t new_id(struct record_table *table)
{
	uint32_t id = table->first_free;

	if (id) {
		table->first_free = table->slots[id].next;
		return id;
	}
	table->nr_ids = MAX(table->nr_ids, 1);
	if (table->nr_ids >= table->max_ids) {
		table->max_ids = (uint32_t)with_room(table->nr_ids);
		table->slots = xreallocarray(table->slots, table->max_ids,
					     sizeof(*table->slots));
	}
	return table->nr_ids++;
}

static uint32_t append(struct record_table *table, size_t head,
		       const void *body, size_t size)
{
	size_t start = table->size;
	size_t needed = start + 2 * (size_t)PACK_MAX_FIELD_BYTES + size;
	char *at;

	if (needed > table->capacity) {
		table->capacity = with_room(needed);
		table->bytes = xreallocarray(table->bytes, table->capacity, 1);
	}
	at = pack_varint_at(pack_varint_at(table->bytes + start, head), size);
	memcpy(at, body, size);
	table->size = (size_t)(at - table->bytes) + size;
	return (uint32_t)start + 1;
}

uint32_t record_table_add(struct record_table *table, enum record_kind kind,
			  size_t nr_ids, const void *body, size_t size)
{
	uint32_t *bucket, id;

	while (kind != RECORD_STRING && size && !((const char *)body)[size - 1])
		size--;
	if (table->nr_ids >= table->nr_buckets * RECORDS_PER_BUCKET)
		link_slots(table);
	bucket = bucket_of(table, body, size);
	for (id = *bucket; id; id = table->slots[id].next) {
		struct record known = record_table_get(table, id);

		if ((size_t)(known.end - known.at) == size &&
		    known.kind == kind && known.nr_ids == nr_ids &&
		    !memcmp(known.at, body, size))
			return id;
	}
	id = new_id(table);
	table->nr_added++;
	table->slots[id] = (struct record_slot){
		append(table, nr_ids << KIND_BITS | kind, body, size), *bucket
	};
	*bucket = id;
	return id;
}

/* NOLINTNEXTLINE(misc-no-recursion): a kind refers only to earlier kinds */
void record_table_mark(const struct record_table *table, uint32_t id,
		       bool *used)
{
	struct record record;

	if (!id || used[id])
		return;
	used[id] = true;
	record = record_table_get(table, id);
	for (uint32_t i = 0; i < record.nr_ids; i++)
		record_table_mark(table, (uint32_t)record_next(&record), used);
}

static int by_number(const void *a, const void *b)
{
	return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

/* Records move down in place, since a second copy could pass the limit. */
size_t record_table_sweep(struct record_table *table, const bool *used)
{
	AUTO_FREE uint64_t *order = xcalloc(table->nr_ids + 1, sizeof(*order));
	uint32_t last = 0;
	size_t count = 0;

	for (uint32_t id = 1; id < table->nr_ids; id++) {
		if (!used[id]) {
			table->slots[id].offset = 0;
			continue;
		}
		order[count++] = (uint64_t)table->slots[id].offset << 32 | id;
		last = id;
	}
	if (!count) {
		record_table_free(table);
		return 0;
	}
	qsort(order, count, sizeof(*order), by_number);
	table->size = 0;
	for (size_t i = 0; i < count; i++) {
		struct record_slot *slot = &table->slots[(uint32_t)order[i]];
		const char *start = table->bytes + slot->offset - 1;
		size_t size =
			(size_t)((const char *)record_at(start).end - start);

		memmove(table->bytes + table->size, start, size);
		slot->offset = (uint32_t)table->size + 1;
		table->size += size;
	}
	table->nr_kept = (uint32_t)count;
	table->nr_added = 0;
	table->capacity = table->size;
	table->bytes = xreallocarray(table->bytes, table->capacity, 1);
	table->nr_ids = table->max_ids = last + 1;
	table->slots = xreallocarray(table->slots, table->max_ids,
				     sizeof(*table->slots));
	link_slots(table);
	return count;
}

size_t record_table_bytes(const struct record_table *table)
{
	return table->capacity + table->max_ids * sizeof(*table->slots) +
	       table->nr_buckets * sizeof(*table->buckets);
}
