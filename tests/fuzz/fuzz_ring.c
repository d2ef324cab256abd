// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Drains a ring that holds any bytes into a recorder, which finishes the spills
 * and builds a profile. Every sample that it counts must be in that profile.
 */
#include <assert.h>

#include "recorder/recorder_internal.h"
#include "formats/profile_write.h"
#include "symbols/kernel_mappings.h"

#define RING_BYTES 8192
#define OBJECT_ID 1024

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Followed by the ring's bytes from its tail on. */
struct input {
	uint32_t tail, more_head;
};

/* x86-64 rules for any offset: the return address is under one saved rbp. */
static const uint8_t eh_frame[] =
	"\x10\0\0\0\0\0\0\0\x01zR\0\x01\x78\x10\x01\x03\0\0\0"
	"\x14\0\0\0\x18\0\0\0\0\0\0\0\0\0\x01\0\0"
	"\x0c\x07\x10\x90\x01\x86\x02";

static void add_object(struct recorder *rec)
{
	static struct ehprof_index_entry index = { 0, 20 };
	struct unwind_table *chunk = xcalloc(1, sizeof(*chunk));

	chunk->end = 1 << 16;
	chunk->index = &index;
	chunk->nr_entries = 1;
	chunk->bytes = eh_frame;
	chunk->size = sizeof(eh_frame);
	dso_cache_keep_chunk(rec, dso_cache_get(rec, OBJECT_ID), chunk);
}

/* In a block of its own, so that a read past the record is caught. */
static void handle(void *rec, const struct ehprof_record *record)
{
	AUTO_FREE struct ehprof_record *copy = xmemdup(record, record->size);
	struct ehprof_sample *sample = (void *)copy;

	/* No process has such a pid, so nothing in /proc is read. */
	if (copy->type == EHPROF_RECORD_SAMPLE && copy->size >= sizeof(*sample))
		sample->pid |= 1U << 30;
	recorder_handle(rec, copy);
}

static void drain(struct recorder *rec, const struct input *in,
		  const uint8_t *data, size_t size)
{
	AUTO_FREE uint8_t *bytes = xcalloc(1, RING_BYTES);
	struct ehprof_ring_header header = {
		.head = in->tail + (uint32_t)size + in->more_head,
		.tail = in->tail,
	};
	struct ring ring = { &header, bytes, RING_BYTES };
	LOCKED(&rec->lock);

	for (size_t i = 0; i < size; i++)
		bytes[(in->tail + i) % RING_BYTES] = data[i];
	add_object(rec);
	ring_drain(&ring, handle, rec);
	assert(header.tail == header.head);
	spills_retry(rec, false);
	spills_retry(rec, true);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct interval_options labels = { .thread_labels = true };
	/* The clock's profiles count periods, not samples. */
	struct recorder_options opts = { .no_symbols = true };
	AUTO_PROFILE struct profile *profile = NULL;
	AUTO_BUF struct buf text = { 0 };
	struct recorder *rec;
	struct interval *window;
	uint64_t total = 0;
	struct input in;

	if (size < sizeof(in) || size > RING_BYTES)
		return 0;
	memcpy(&in, data, sizeof(in));
	error_free(event_type_find("page-faults", &opts.event));
	rec = recorder_new(&opts);
	rec->kernel_mappings = kernel_mappings_new(0);
	window = interval_open(rec, &labels);
	drain(rec, &in, data + sizeof(in), size - sizeof(in));
	profile = interval_take(window);
	for (size_t i = 0; i < profile->samples.count; i++)
		total += (uint64_t)profile->values.items[i * profile->nr_types];
	assert(total == rec->stats.samples);
	error_free(profile_write(FORMAT_FOLDED, profile, &text));
	interval_close(window);
	recorder_close(rec);
	return 0;
}
