/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names the part of a profile that lies in one binary, from its DWARF. */
#ifndef EHPROF_SYMBOLS_SYMBOLIZE_BINARY_H
#define EHPROF_SYMBOLS_SYMBOLIZE_BINARY_H

#include "profile/profile.h"
#include "symbols/symbolizer.h"

/*
 * Fails if the profile has no mapping of the file at @path. Otherwise gives one
 * of them in @mapping, and in @gcc_version the major version of the gcc that
 * compiled most of the sampled code, or 0.
 */
struct error *binary_name_profile(const char *path,
				  const struct symbols_options *opts,
				  struct profile *profile, uint32_t *mapping,
				  unsigned int *gcc_version);

/* Whether two mappings are of the same binary, perhaps in different processes. */
bool binary_same(const struct profile *profile, uint32_t one, uint32_t other);

#endif
