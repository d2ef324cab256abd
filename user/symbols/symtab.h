/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names from an ELF file's own symbol tables and PLT. */
#ifndef EHPROF_SYMBOLS_SYMTAB_H
#define EHPROF_SYMBOLS_SYMTAB_H

#include "elf/elf_tables.h"
#include "util/buf.h"

/* Longer names are cut. */
#define SYMBOL_MAX_NAME 4096
#define STUB_SUFFIX "@plt"

/* An index of one table. The names stay in the file until asked for. */
struct symtab;

/* Borrows @elf. @type is SHT_SYMTAB or SHT_DYNSYM. NULL if it names no code. */
struct symtab *symtab_new(struct elf_file *elf, uint32_t type);
/* The most memory that symtab_new() could take. */
uint64_t symtab_peak_bytes(struct elf_file *elf, uint32_t type);
void symtab_free(struct symtab *table);
/* Reads the names into memory, after which the file may be freed. */
bool symtab_keep_names(struct symtab *table);
size_t symtab_footprint(const struct symtab *table);

/*
 * Sets @name to that of the innermost symbol whose size covers @address.
 * That of a MIPS stub ends in STUB_SUFFIX.
 */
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

/* variable_names.c: false unless symbolizer_find_variable()'s @offset is in the data. */
bool variable_address(const struct elf_file *elf, uint64_t offset,
		      uint64_t *address);
bool variable_name_add(struct elf_file *elf, uint32_t type, uint64_t address,
		       struct buf *out);

/* From .gnu_debugdata; else @out is left alone. The table does not need @elf. */
struct error *minidebuginfo_symtab(struct elf_file *elf, struct symtab **out);

/* False if there is a sign of another function in (@start, @address]. */
bool unsized_symbols_reach(struct elf_file *elf, const char *name,
			   uint64_t start, uint64_t address);

/*
 * If @address lies in a PLT stub, sets @name to the callee's. For a function
 * that is chosen at load time, @name is empty and @resolver is what chooses it.
 */
bool plt_names_find(struct elf_file *elf, uint64_t address, struct buf *name,
		    uint64_t *resolver);

#endif
