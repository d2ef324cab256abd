/* SPDX-License-Identifier: GPL-2.0-or-later */
/* One compilation unit, whose functions and lines are read on first use. */
#ifndef EHPROF_SYMBOLS_DWARF_UNIT_H
#define EHPROF_SYMBOLS_DWARF_UNIT_H

#include "symbols/dwarf/dwo.h"
#include "symbols/dwarf/section_loader.h"

#define NO_SCOPE UINT32_MAX

/* A function, or an inlined call. It is numbered after the one it lies in. */
struct scope {
	uint32_t offset; /* of its entry */
	uint32_t caller; /* NO_SCOPE for a function */
};

struct unit {
	Dwarf_Die top;
	bool is_loaded;
	Dwarf *entries; /* where the scopes' offsets lead */
	struct dwarf_sections *split_sections;
	const char *producer; /* may be NULL */
	Dwarf_Files *files; /* NULL if it has no lines */
	VEC(struct scope) scopes;
	struct ranges ranges; /* of the scopes */
};

/* Pays for what libdw keeps once it has looked at @top. */
bool unit_admit(const struct dwarf_sections *sections, Dwarf_Die *top);
/* @path is that of the file which @sections was read from. */
struct error *unit_load(struct unit *unit,
			const struct dwarf_sections *sections,
			struct package *package,
			const struct debug_file_search *search,
			const char *path);
void unit_free(struct unit *unit);

/* Changes the line program in @sections that @program spans, after its length. */
void discarded_lines_move(const struct dwarf_sections *sections,
			  struct ehprof_cursor program, size_t offset_size);

#endif
