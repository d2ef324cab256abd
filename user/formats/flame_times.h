/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sample times in a flame graph's page, for its strip of activity. */
#ifndef EHPROF_FORMATS_FLAME_TIMES_H
#define EHPROF_FORMATS_FLAME_TIMES_H

#include "profile/profile.h"
#include "util/buf.h"

struct flame_times {
	int64_t start_us; /* of the strip, from the profile's time_ns; at most 0 */
	int64_t span_us, step_us;
	size_t count;
	int wait_type; /* the value that holds the length of waits, or -1 */
};

/*
 * Appends for each time: how far its row is past the one before, when it begins
 * on the strip, how long it lasts, and its values. A wait is exact to the
 * microsecond. Other samples last no time, and those of a row are summed in each
 * step. @rows is that of struct flame_stacks.
 */
void flame_times_write(struct flame_times *strip, const struct profile *profile,
		       const uint32_t *rows, struct buf *out);

#endif
