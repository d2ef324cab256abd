/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Turns the addresses of a profile into those of an ELF file. */
#ifndef EHPROF_SYMBOLS_KERNEL_ANCHOR_H
#define EHPROF_SYMBOLS_KERNEL_ANCHOR_H

#include "symbols/symbolizer.h"

/* Set the first three. It caches one mapping, so ask in the order of mappings. */
struct anchor {
	const struct profile *profile;
	const struct symbols_options *opts;
	struct elf_file *elf;

	/* Where @mapping starts in @elf, unless that takes a file offset. */
	uint32_t mapping;
	bool is_found;
	uint64_t start, size;
};

/* Returns false if @location has no place in the file. */
bool kernel_anchor_address(struct anchor *anchor, uint32_t location,
			   uint64_t *address);

/* What the file of a mapping is called on disk, to be freed. */
char *kernel_anchor_file_name(const char *mapping_file);

#endif
