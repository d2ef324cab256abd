/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names for the addresses of one binary, from symbols, DWARF or Go's table. */
#ifndef EHPROF_SYMBOLS_SYMBOLIZER_H
#define EHPROF_SYMBOLS_SYMBOLIZER_H

#include "elf/build_id.h"
#include "profile/profile.h"
#include "symbols/debug_file_search.h"

struct symbolizer;

/*
 * Borrows @elf, which must be attached during this and symbolizer_find(), and
 * @opts. Unless @user is NULL, debug files are also sought under its root, and
 * only those that it could read are used.
 * Different binaries may be used on different threads at once.
 */
struct error *symbolizer_new(struct elf_file *elf,
			     const struct process_user *user,
			     const struct symbols_options *opts,
			     struct symbolizer **out);
void symbolizer_free(struct symbolizer *syms);
DEFINE_CLEANUP(struct symbolizer *, symbolizer_free)
/* Closes every descriptor; called when the binary falls idle. */
void symbolizer_trim(struct symbolizer *syms);
/* Bytes of memory held. */
size_t symbolizer_footprint(const struct symbolizer *syms);

/*
 * Returns how many frames lie at @file_offset, innermost first: 0 outside every
 * symbol. They are lent until the next call on @syms.
 */
size_t symbolizer_find(struct symbolizer *syms, uint64_t file_offset,
		       const struct source_frame **frames);
/* Likewise for an address as the ELF file gives it. */
size_t symbolizer_find_address(struct symbolizer *syms, uint64_t address,
			       const struct source_frame **frames);
/*
 * Likewise one frame, named for the variable there, or 0 outside the binary's data.
 * @offset is its distance from the code in memory, added to the code's file offset.
 */
uint32_t symbolizer_find_variable(struct symbolizer *syms, uint64_t offset,
				  const struct source_frame **frames);
/* The major version of the gcc that compiled the code there, or 0. */
unsigned int symbolizer_gcc_version(struct symbolizer *syms, uint64_t address);

#endif
