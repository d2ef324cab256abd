/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The file into which dwz moves what several debug files have in common. */
#ifndef EHPROF_SYMBOLS_DWARF_SUPPLEMENT_H
#define EHPROF_SYMBOLS_DWARF_SUPPLEMENT_H

#include "symbols/dwarf/image.h"
#include "symbols/finder.h"

/* Leaves @out alone if @obj has none. */
struct error *supplement_open(const struct finder *finder, struct object *obj,
			      struct budget *budget, struct image **out);

#endif
