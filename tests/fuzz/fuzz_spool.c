// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Takes its input as a spool file, and then as the profile inside a sound one,
 * which it writes for every route.
 */
#include "formats/otlp.h"
#include "formats/pyroscope.h"
#include "formats/profile_read.h"
#include "service/spool/spool_entry.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool succeeds(struct error *err)
{
	error_free(err);
	return !err;
}

static void write_requests(const struct parcel *parcel,
			   const struct profile *profile)
{
	static batch_write_fn *const writers[] = { pyroscope_write_push,
						   pyroscope_write_ingest,
						   otlp_write };
	struct batch batch = { profile, .time_ns = parcel->time_ns,
			       .max_depth = 4 };
	AUTO_VEC VEC(uint32_t) samples = { 0 };

	for (uint32_t i = 0; i < profile->samples.count; i++)
		if (!parcel_is_settled(parcel, i))
			vec_push(&samples, i);
	batch.samples = samples.items;
	batch.count = samples.count;
	for (size_t i = 0; samples.count && i < ARRAY_SIZE(writers); i++) {
		AUTO_BUF struct buf body = { 0 };
		AUTO_BUF struct buf query = { 0 };

		if (!succeeds(writers[i](&batch, &body, &query)))
			abort();
	}
}

static bool unpack(struct parcel *parcel)
{
	AUTO_PROFILE struct profile *profile = NULL;

	if (!succeeds(parcel_parse(parcel)))
		return false;
	if (succeeds(parcel_profile(parcel, &profile)))
		write_requests(parcel, profile);
	return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_PROFILE struct profile *profile = NULL;
	AUTO_PARCEL struct parcel parcel = { 0 };

	buf_add(&parcel.bytes, data, size);
	unpack(&parcel);
	free(otlp_rejection(&parcel.bytes));

	buf_truncate(&parcel.bytes, 0);
	if (succeeds(import_bytes(data, size, &profile)) &&
	    succeeds(parcel_write(profile, "cpu-clock", 0, &parcel.bytes)) &&
	    !unpack(&parcel))
		abort();
	return 0;
}
