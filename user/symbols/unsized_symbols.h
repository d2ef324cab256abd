/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How far a symbol without a size reaches. */
#ifndef EHPROF_SYMBOLS_UNSIZED_SYMBOLS_H
#define EHPROF_SYMBOLS_UNSIZED_SYMBOLS_H

#include "elf/elf_file.h"

/* False if there is a sign of another function in (@start, @address]. */
bool unsized_symbols_reach(struct elf_file *elf, const char *name,
			   uint64_t start, uint64_t address);

#endif
