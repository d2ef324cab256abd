/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Moves the lines of code that the linker discarded out of the way. */
#ifndef EHPROF_SYMBOLS_DWARF_DISCARDED_LINES_H
#define EHPROF_SYMBOLS_DWARF_DISCARDED_LINES_H

#include "symbols/dwarf/section_loader.h"

/* Changes the line program in @sections that @program spans, after its length. */
void discarded_lines_move(const struct dwarf_sections *sections,
			  struct ehprof_cursor program, size_t offset_size);

#endif
