/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Cuts a profile down to a stretch of time. */
#ifndef EHPROF_PROFILE_TIME_RANGE_H
#define EHPROF_PROFILE_TIME_RANGE_H

#include "profile/profile.h"
#include "util/error.h"
#include "util/typed_time.h"

/* From its start to the end of its last sample. Fails if it has no start. */
struct error *profile_time_span(const struct profile *profile,
				struct time_range *span);

/*
 * Leaves each sample with the part of its values that lies in @range, and clears
 * it in @keep if that is none. A wait keeps the part that overlaps, and lost
 * samples, which have no times, their share. Fails if others have none, unless the
 * profile is wholly in or out.
 */
struct error *profile_cut_to_range(struct profile *profile,
				   struct time_range range, bool *keep);

#endif
