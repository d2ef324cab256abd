/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds out whether a DSO holds a runtime that has a walker. */
#ifndef EHPROF_RUNTIMES_WALKED_WALKER_LIST_H
#define EHPROF_RUNTIMES_WALKED_WALKER_LIST_H

#include "runtimes/walker_ops.h"

/* On false, @hint may say why a runtime that is there cannot be walked. */
bool walker_list_detect(uint32_t id, struct elf_file *elf,
			struct walker_dso *out, const char **hint);

#endif
