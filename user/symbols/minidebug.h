/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MiniDebugInfo: the symbols that strip removed, kept in the program as xz. */
#ifndef EHPROF_SYMBOLS_MINIDEBUG_H
#define EHPROF_SYMBOLS_MINIDEBUG_H

#include "symbols/symtab.h"

/* The table holds its names, and does not borrow @obj. NULL if there is none. */
struct symtab *minidebug_symtab(struct object *obj);

#endif
