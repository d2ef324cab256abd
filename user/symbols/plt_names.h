/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds what a stub in the procedure linkage table calls. */
#ifndef EHPROF_SYMBOLS_PLT_NAMES_H
#define EHPROF_SYMBOLS_PLT_NAMES_H

#include "elf/elf_file.h"
#include "util/buf.h"

/*
 * If @address lies in a stub, sets @name to the callee's. For a function that
 * is chosen at load time, @name is empty and @resolver is what chooses it.
 */
bool plt_names_find(struct elf_file *elf, uint64_t address, struct buf *name,
		    uint64_t *resolver);

#endif
