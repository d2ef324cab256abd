/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Symbolizes a finished profile from files on this machine. */
#ifndef EHPROF_SYMBOLS_SYMBOLIZE_PROFILE_H
#define EHPROF_SYMBOLS_SYMBOLIZE_PROFILE_H

#include "symbols/symbolizer.h"
#include "util/map.h"

/* One build that profiles have sampled, and what became of its addresses. */
struct sampled_build {
	char *file, *identity;
	char *found; /* the path of the file that matches, or NULL */
	size_t nr_addresses, nr_unnamed;
	size_t nr_improved; /* named now, or given their lines */

	/* Private. */
	bool was_sought;
	struct elf_file *elf;
	struct symbolizer *symbols;
	size_t kept_bytes;
};

/* What lasts from one profile to the next. Set the first two, and zero the rest. */
struct profile_symbolizer {
	const struct symbols_options *opts;
	size_t spare_bytes; /* for the symbols that later profiles may need */

	VEC(struct sampled_build *) builds;
	struct map by_identity;
	size_t nr_kept;
};

/* Changes @profile in place, after which nothing may be added to it. */
void symbolize_profile(struct profile_symbolizer *self,
		       struct profile *profile);
void profile_symbolizer_free(struct profile_symbolizer *self);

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
