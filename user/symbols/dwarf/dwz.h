/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file into which dwz moves what several debug files have in common. */
#ifndef EHPROF_SYMBOLS_DWARF_DWZ_H
#define EHPROF_SYMBOLS_DWARF_DWZ_H

#include "symbols/dwarf/section_loader.h"
#include "symbols/debug_file_search.h"

/* Leaves @out alone if @obj has none. */
struct error *supplement_open(const struct finder *finder, struct elf_file *obj,
			      struct budget *budget, struct image **out);

#endif
