/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The libraries that the loader maps for a binary before any of its code runs. */
#ifndef EHPROF_ELF_NEEDED_H
#define EHPROF_ELF_NEEDED_H

#include "elf/elf_file.h"
#include "util/vec.h"

/* Names are hashes of a path's last part. */
struct needed {
	uint64_t own_name; /* its DT_SONAME, or else its file's name */
	VEC(uint64_t) names; /* of its DT_NEEDED entries and its interpreter */
};

void needed_read(struct elf_file *elf, struct needed *out);

#endif
