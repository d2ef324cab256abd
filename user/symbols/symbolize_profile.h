/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names a finished profile's addresses from files on this machine. */
#ifndef EHPROF_SYMBOLS_SYMBOLIZE_PROFILE_H
#define EHPROF_SYMBOLS_SYMBOLIZE_PROFILE_H

#include "symbols/symbolizer.h"

/* What became of the addresses of one build. */
struct offline_outcome {
	const char *file, *identity; /* lent by the profile */
	bool found; /* a file that matches */
	size_t nr_addresses, nr_unnamed;
	size_t nr_improved; /* named now, or given their lines */
};

struct offline_outcomes {
	VEC(struct offline_outcome) all;
};

/* Changes @profile in place, after which nothing may be added to it. */
void offline_name(struct profile *profile, const struct symbols_options *opts,
		  struct offline_outcomes *outcomes);

#endif
