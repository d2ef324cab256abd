/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Makes a profile smaller, as if it had been sampled at a lower rate. */
#ifndef EHPROF_PROFILE_THIN_H
#define EHPROF_PROFILE_THIN_H

#include "profile/profile.h"

/*
 * Returns about @nr_parts parts of the samples that are set in @keep, or of all if
 * it is NULL. Samples with the same text labels keep their totals exactly, and so
 * does each stack that weighs a part or more. Every stack stays whole.
 */
struct profile *profile_thin(const struct profile *from, const bool *keep,
			     size_t nr_parts);

/* How many parts @profile has at most: its times, and its samples with none. */
size_t profile_nr_parts(const struct profile *profile);

#endif
