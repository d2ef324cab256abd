/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What tells one build of a program from every other. */
#ifndef EHPROF_ELF_BUILD_ID_H
#define EHPROF_ELF_BUILD_ID_H

#include "elf/elf_file.h"

#define BUILD_ID_HASH_PREFIX "code-"

/*
 * The GNU build id, else a hash of the code that survives strip, which takes a
 * read of all the code. Empty if there is neither.
 */
void build_id_compute(struct elf_file *elf, char id[BUILD_ID_SIZE]);

#endif
