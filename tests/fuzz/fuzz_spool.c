// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Takes its input as a spool file, and then as the profile inside a sound one,
 * which it writes for every route.
 */
#include "formats/push_batch.h"
#include "formats/profile_read.h"
#include "service/spool/spool_entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool succeeds(struct error *err)
{
	error_free(err);
	return !err;
}

static void write_requests(const struct spool_entry *entry,
			   const struct profile *profile)
{
	static push_batch_write_fn *const writers[] = { pyroscope_write_push,
							pyroscope_write_ingest,
							otlp_write };
	CLEANUP(pprof_ids_free) struct pprof_ids ids = { 0 };
	struct push_batch batch = { profile, .time_ns = entry->time_ns,
				    .max_depth = 4, .ids = &ids };
	AUTO_VEC VEC(uint32_t) samples = { 0 };

	for (uint32_t i = 0; i < profile->samples.count; i++)
		if (!spool_entry_is_acked(entry, i))
			vec_push(&samples, i);
	batch.samples = samples.items;
	batch.count = samples.count;
	for (size_t i = 0; samples.count && i < ARRAY_SIZE(writers); i++) {
		AUTO_BUF struct buf body = { 0 };
		AUTO_BUF struct buf query = { 0 };

		writers[i](&batch, &body, &query);
	}
}

static bool unpack(struct spool_entry *entry)
{
	AUTO_PROFILE struct profile *profile = NULL;

	if (!succeeds(spool_entry_parse(entry)))
		return false;
	if (succeeds(spool_entry_profile(entry, &profile)))
		write_requests(entry, profile);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_PROFILE struct profile *profile = NULL;
	AUTO_SPOOL_ENTRY struct spool_entry entry = { 0 };

	buf_add(&entry.bytes, data, size);
	unpack(&entry);
	free(otlp_rejection(&entry.bytes));

	buf_truncate(&entry.bytes, 0);
	if (!succeeds(profile_read_bytes(data, size, &profile)))
		return 0;
	spool_entry_begin(profile, "cpu-clock", 0, &entry.bytes);
	if (succeeds(spool_entry_finish(profile, &entry.bytes)) &&
	    !unpack(&entry))
		abort();
	return 0;
}
