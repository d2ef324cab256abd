/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds an ELF file that is stored, uncompressed, inside another file. */
#ifndef EHPROF_ELF_EMBEDDED_H
#define EHPROF_ELF_EMBEDDED_H

#include <stdint.h>

/*
 * Where the ELF file starts whose code is mapped from @code_offset of @fd. Gives 0
 * for a plain ELF file, and if there is none.
 */
uint64_t embedded_elf_start(int fd, uint64_t size, uint64_t code_offset);

#endif
