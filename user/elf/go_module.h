/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Searches a Go program's data for runtime.moduledata, which nothing points to. */
#ifndef EHPROF_ELF_GO_MODULE_H
#define EHPROF_ELF_GO_MODULE_H

#include "elf/elf_file.h"

struct go_module_search {
	struct elf_file *elf;
	size_t record_size;
	/* Given the relocated bytes at each word, until it returns true. */
	bool (*accept)(void *context, const uint8_t *bytes);
	void *context;
};

bool go_module_find(const struct go_module_search *search);

#endif
