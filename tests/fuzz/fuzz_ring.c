// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Drains a ring that holds any bytes into a recorder, which finishes the stack copies
 * and builds a profile. Every sample that it counts must be in that profile.
 */
#include <assert.h>

#include "backend/ring_reader.h"
#include "formats/profile_write.h"
#include "support/replay_backend.h"

#define RING_BYTES 8192

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Followed by the ring's bytes from its tail on. */
struct input {
	uint32_t tail, more_head;
};

struct fuzzed {
	struct replay replay;
	struct ring ring;
	record_fn *handle;
	void *context;
};

/* Each record gets a block of its own, so that a read past it is caught. */
static void handle_copy(void *context, const struct ehprof_record *record)
{
	AUTO_FREE struct ehprof_record *copy = xmemdup(record, record->size);
	struct ehprof_sample *sample = (void *)copy;
	const struct fuzzed *fuzzed = context;

	if (copy->type == EHPROF_RECORD_SAMPLE && copy->size >= sizeof(*sample))
		sample->pid |= REPLAY_NO_PID;
	fuzzed->handle(fuzzed->context, copy);
}

static void drain(struct replay *replay, record_fn *handle, void *context)
{
	struct fuzzed *fuzzed = container_of(replay, struct fuzzed, replay);

	fuzzed->handle = handle;
	fuzzed->context = context;
	ring_reader_drain_one(&fuzzed->ring, handle_copy, fuzzed);
	assert(fuzzed->ring.header->tail == fuzzed->ring.header->head);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct interval_options labels = { .thread_labels = true };
	struct recorder_limits limits = recorder_default_limits;
	struct recorder_options opts = { .limits = &limits,
					 .no_symbols = true,
					 .no_derive = true };
	AUTO_FREE uint8_t *bytes = xcalloc(1, RING_BYTES);
	struct ehprof_ring_header header = { 0 };
	struct fuzzed fuzzed = { .replay.drain = drain,
				 .ring = { &header, bytes, RING_BYTES } };
	AUTO_PROFILE struct profile *profile = NULL;
	AUTO_BUF struct buf text = { 0 };
	struct recorder_counters stats;
	struct interval *interval;
	struct recorder *rec;
	uint64_t total = 0, taken = 0, weighted = 0;
	struct input in;

	if (size < sizeof(in) || size > RING_BYTES)
		return 0;
	/* No more mappings will come, and the clock's profiles count periods. */
	limits.finish_ms = 0;
	error_free(event_type_find("page-faults", &opts.event));
	rec = replay_open_recorder(&fuzzed.replay, opts);
	interval = interval_open(rec, &labels);

	memcpy(&in, data, sizeof(in));
	size -= sizeof(in);
	for (size_t i = 0; i < size; i++)
		bytes[(in.tail + i) % RING_BYTES] = data[sizeof(in) + i];
	header.tail = in.tail;
	header.head = in.tail + (uint32_t)size + in.more_head;
	profile = interval_take(interval);
	for (size_t i = 0; i < profile->samples.count; i++)
		total += (uint64_t)profile->values.items[i * profile->nr_types];
	recorder_stats(rec, &stats);
	for (size_t i = 0; i < EHPROF_NR_STOP_REASONS; i++) {
		taken += stats.stops[i];
		weighted += stats.weighted_stops[i];
	}
	/* The sample of a short wait also counts the waits that were passed over. */
	assert(taken == stats.samples && weighted == total && total >= taken);
	error_free(profile_write(FORMAT_FOLDED, profile, &text));
	interval_close(interval);
	recorder_close(rec);
	return 0;
}
