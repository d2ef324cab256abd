/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Go's own names, lines and inlined calls, which strip leaves in place. */
#ifndef EHPROF_SYMBOLS_GO_SYMBOLS_H
#define EHPROF_SYMBOLS_GO_SYMBOLS_H

#include "elf/go_pclntab.h"
#include "symbols/dwarf/debuginfo.h"

/*
 * Returns how many frames lie at @address, innermost first: 0 if @table is NULL
 * or it is not Go code. Their strings are kept in @text, which is emptied first.
 */
size_t go_symbols_find(struct go_pclntab *table, uint64_t address,
		       struct buf *text,
		       struct debuginfo_frame frames[DEBUGINFO_MAX_FRAMES]);

#endif
