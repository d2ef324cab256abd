/* SPDX-License-Identifier: GPL-2.0-or-later */
/* MiniDebugInfo: the symbols that strip removed, kept in the program as xz. */
#ifndef EHPROF_SYMBOLS_MINIDEBUGINFO_H
#define EHPROF_SYMBOLS_MINIDEBUGINFO_H

#include "symbols/symtab.h"

/* Leaves @out alone if @elf has none. The table does not need @elf. */
struct error *minidebuginfo_symtab(struct elf_file *elf, struct symtab **out);

#endif
