/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Split DWARF: a unit whose entries lie in another file, and its addresses. */
#ifndef EHPROF_SYMBOLS_DWARF_DWO_H
#define EHPROF_SYMBOLS_DWARF_DWO_H

#include "symbols/dwarf/dwp.h"
#include "symbols/dwarf/ranges.h"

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
