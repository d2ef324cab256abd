/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Files, lines and inlined frames from DWARF. */
#ifndef EHPROF_SYMBOLS_DWARF_DEBUGINFO_H
#define EHPROF_SYMBOLS_DWARF_DEBUGINFO_H

#include "symbols/debug_file_search.h"

/* An address under more inlined calls than this gets no frames. */
#define DEBUGINFO_MAX_FRAMES 128

struct debuginfo;

struct debuginfo_frame {
	/* @file may be relative to @folder, if that is not NULL. */
	const char *name, *folder, *file;
	uint32_t line, column, start_line, discriminator;
};

/* Needs @elf no more once it returns. Borrows @search. */
struct error *debuginfo_new(const struct debug_file_search *search,
			    struct elf_file *elf, struct debuginfo **out);
void debuginfo_free(struct debuginfo *info);
size_t debuginfo_footprint(const struct debuginfo *info);

/*
 * Returns how many frames lie at @address, innermost first. Names are mangled,
 * and any string may be NULL. They last as long as @info.
 */
size_t debuginfo_find(struct debuginfo *info, uint64_t address,
		      struct debuginfo_frame frames[DEBUGINFO_MAX_FRAMES]);
/* What the compiler of the code at @address calls itself, or NULL. */
const char *debuginfo_producer(struct debuginfo *info, uint64_t address);

#endif
