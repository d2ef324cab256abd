/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Sample times in pprof, which has no field for them. They go in two fields that
 * other readers skip: as labels they would repeat each stack, and keep those
 * readers from merging equal samples. pprof.proto has the layout.
 */
#ifndef EHPROF_FORMATS_PPROF_TIMES_H
#define EHPROF_FORMATS_PPROF_TIMES_H

#include "formats/protobuf.h"
#include "profile/sample_times.h"
#include "util/buf.h"

#define PPROF_TIME_STEP 1000 /* in Profile */
#define PPROF_SAMPLE_TIMES 15 /* in Sample */

/* Packs the field PPROF_SAMPLE_TIMES, one time after another. */
struct pprof_time_packer {
	struct buf *out;
	size_t start;
	uint32_t nr_values;
	int64_t unit_ns, last_units;
	const int64_t *last_values;
};

/* @values are the sample's. Each call borrows its values until the next. */
void pprof_times_begin(struct pprof_time_packer *packer, int64_t step_ns,
		       const int64_t *values, uint32_t nr_values,
		       struct buf *out);
void pprof_times_add(struct pprof_time_packer *packer, int64_t offset_ns,
		     const int64_t *values);
void pprof_times_end(struct pprof_time_packer *packer);

/* Appends that field, if @sample has times. */
void pprof_times_write(const struct profile *profile, size_t sample,
		       struct buf *out);
/*
 * Adds the times in that @field to @sample. @values are those of the message
 * that held it. The profile's time_ns and time_step_ns must have been read.
 */
void pprof_times_read(struct profile *profile, uint32_t sample,
		      const int64_t *values,
		      const struct protobuf_field *field);

#endif
