/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds symbols by name. An exported one takes a few reads, in a file of any size. */
#ifndef EHPROF_ELF_ELF_HASH_H
#define EHPROF_ELF_ELF_HASH_H

#include "elf/elf_file.h"

struct exported {
	uint64_t address, size;
};

/* Whether @elf defines @name. @out may be NULL. */
bool elf_hash_find(struct elf_file *elf, const char *name,
		   struct exported *out);

struct symbol_query {
	const char *name;
	struct exported at;
	bool found;
};

/*
 * Answers up to 32 queries at once. It also searches .symtab, since a program
 * need not export what is linked into it.
 */
void elf_hash_find_all(struct elf_file *elf, struct symbol_query *queries,
		       size_t count);

#endif
