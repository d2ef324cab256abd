/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Restores a program that UPX has packed. */
#ifndef EHPROF_ELF_UPX_H
#define EHPROF_ELF_UPX_H

#include "elf/elf_file.h"

/* The size that the file claims for the original, or 0. */
size_t upx_unpacked_size(struct elf_file *packed);
/*
 * Returns the original file, to be freed, and its @size. Returns NULL if that is
 * over @limit, or unless it has the checksum that the packer noted.
 */
void *upx_unpack(struct elf_file *packed, size_t limit, size_t *size);

#endif
