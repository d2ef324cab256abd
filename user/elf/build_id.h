/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What tells one build of a program from every other. */
#ifndef EHPROF_ELF_BUILD_ID_H
#define EHPROF_ELF_BUILD_ID_H

#include "elf/elf_file.h"

/* Then come build_id_hashed_size() in eight hex digits, and the hash. */
#define BUILD_ID_HASH_PREFIX "text-"

/* The GNU build id, else build_id_hash(). Empty if there is neither. */
void build_id_compute(struct elf_file *elf, char id[BUILD_ID_SIZE]);

/*
 * A hash of the code and constants, which takes a read of them all. It survives
 * strip, sstrip and a shortened RPATH. Empty for a file that has no code.
 */
void build_id_hash(struct elf_file *elf, char id[BUILD_ID_SIZE]);
/* How many bytes that covers, which the headers alone tell. */
uint32_t build_id_hashed_size(const struct elf_file *elf);

#endif
