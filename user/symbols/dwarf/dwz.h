/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file into which dwz moves what several debug files have in common. */
#ifndef EHPROF_SYMBOLS_DWARF_DWZ_H
#define EHPROF_SYMBOLS_DWARF_DWZ_H

#include "symbols/dwarf/section_loader.h"
#include "symbols/debug_file_search.h"

/* Leaves @out alone if @elf has none. */
struct error *dwz_open(const struct debug_file_search *search,
		       struct elf_file *elf, struct memory_limit *budget,
		       struct dwarf_sections **out);

#endif
