/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Symbolizes a finished profile from files on this machine. */
#ifndef EHPROF_SYMBOLS_SYMBOLIZE_PROFILE_H
#define EHPROF_SYMBOLS_SYMBOLIZE_PROFILE_H

#include "symbols/symbolizer.h"

/* What became of the addresses of one build. */
struct symbolize_result {
	const char *file, *identity; /* lent by the profile */
	bool found; /* a file that matches */
	size_t nr_addresses, nr_unnamed;
	size_t nr_improved; /* named now, or given their lines */
};

struct symbolize_results {
	VEC(struct symbolize_result) all;
};

/* Changes @profile in place, after which nothing may be added to it. */
void symbolize_profile(struct profile *profile,
		       const struct symbols_options *opts,
		       struct symbolize_results *results);

/*
 * Symbolizes only the binary at @path, and fails if the profile has no mapping
 * of it. Gives one of its mappings in @mapping, and in @gcc_version the major
 * version of the gcc that compiled most of the sampled code, or 0.
 */
struct error *symbolize_binary(const char *path,
			       const struct symbols_options *opts,
			       struct profile *profile, uint32_t *mapping,
			       unsigned int *gcc_version);

#endif
