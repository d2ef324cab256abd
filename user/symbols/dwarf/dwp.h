/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A .dwp file, which holds the .dwo files of a program. */
#ifndef EHPROF_SYMBOLS_DWARF_DWP_H
#define EHPROF_SYMBOLS_DWARF_DWP_H

#include "symbols/dwarf/section_loader.h"
#include "symbols/debug_file_search.h"

/* All zero until one is found. */
struct package {
	struct image *image;
	unsigned char *index;
	size_t index_size;
	bool is_unusable;
};

/*
 * Seeks the package that has the unit @id, unless one is open. @path is that of
 * the file with the skeleton units.
 */
struct error *package_open(struct package *package, const struct finder *finder,
			   const char *path, uint64_t id,
			   struct budget *budget);
void package_close(struct package *package);
/* Gives what the unit's .dwo file held. Leaves @out alone if it is not there. */
struct error *package_extract(const struct package *package, uint64_t id,
			      struct image **out);

#endif
