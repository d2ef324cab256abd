/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Split DWARF: a unit whose entries lie in another file, and its addresses. */
#ifndef EHPROF_SYMBOLS_DWARF_DWO_H
#define EHPROF_SYMBOLS_DWARF_DWO_H

#include "symbols/debug_file_search.h"
#include "symbols/dwarf/ranges.h"
#include "symbols/dwarf/section_loader.h"

/* A .dwp file, which holds the .dwo files of a program. All zero until found. */
struct package {
	struct dwarf_sections *sections;
	unsigned char *index;
	size_t index_size;
	bool is_big_endian;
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

struct split {
	struct dwarf_sections
		*sections; /* the .dwo file's; the caller frees it */
	Dwarf_Die top;

	/* From the skeleton unit, which stays in the program. */
	const struct dwarf_sections *program;
	uint64_t id, base, addresses_offset, ranges_offset;
	Dwarf_Half version;
	uint8_t address_size, offset_size;
};

bool dwo_is_skeleton(Dwarf_Die *unit);
/* @path is that of the file which @program was read from. */
struct error *dwo_open(struct split *split, struct package *package,
		       const struct debug_file_search *search, const char *path,
		       const struct dwarf_sections *program,
		       Dwarf_Die *skeleton);
void dwo_add_ranges(const struct split *split, struct ranges *ranges,
		    Dwarf_Die *die, uint32_t owner);

#endif
