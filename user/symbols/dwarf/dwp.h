/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A .dwp file, which holds the .dwo files of a program. */
#ifndef EHPROF_SYMBOLS_DWARF_DWP_H
#define EHPROF_SYMBOLS_DWARF_DWP_H

#include "symbols/dwarf/section_loader.h"
#include "symbols/debug_file_search.h"

/* All zero until one is found. */
struct package {
	struct dwarf_sections *sections;
	unsigned char *index;
	size_t index_size;
	bool is_unusable;
};

/*
 * Seeks the package that has the unit @id, unless one is open. @path is that of
 * the file with the skeleton units.
 */
struct error *dwp_open(struct package *package,
		       const struct debug_file_search *search, const char *path,
		       uint64_t id, struct memory_limit *budget);
void dwp_close(struct package *package);
/* Gives what the unit's .dwo file held. Leaves @out alone if it is not there. */
struct error *dwp_extract(const struct package *package, uint64_t id,
			  struct dwarf_sections **out);

#endif
