/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An index of one ELF symbol table. The names stay in the file until asked for. */
#ifndef EHPROF_SYMBOLS_SYMTAB_H
#define EHPROF_SYMBOLS_SYMTAB_H

#include "elf/elf_tables.h"
#include "util/buf.h"

/* Longer names are cut. */
#define SYMBOL_MAX_NAME 4096

struct symtab;

/* Borrows @elf. @type is SHT_SYMTAB or SHT_DYNSYM. NULL if it names no code. */
struct symtab *symtab_new(struct elf_file *elf, uint32_t type);
/* The most memory that symtab_new() could take. */
uint64_t symtab_peak_bytes(struct elf_file *elf, uint32_t type);
void symtab_free(struct symtab *table);
/* Reads the names into memory, after which the file may be freed. */
bool symtab_keep_names(struct symtab *table);
size_t symtab_footprint(const struct symtab *table);

/* Sets @name to that of the innermost symbol whose size covers @address. */
bool symtab_find(const struct symtab *table, uint64_t address,
		 struct buf *name);
/*
 * Likewise for a symbol without a size, as assembly leaves them, that is the
 * last before @address in its section. The caller judges how far it reaches.
 */
bool symtab_find_unsized(const struct symtab *table, uint64_t address,
			 struct buf *name, uint64_t *start);

/* Sets @name to the string at @at in @names, without its version suffix. */
bool symtab_read_name(struct elf_file *elf, struct file_range names,
		      uint32_t at, struct buf *name);

#endif
