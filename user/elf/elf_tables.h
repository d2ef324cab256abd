/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The tables of an ELF file of either class, read through bounded reads. */
#ifndef EHPROF_ELF_ELF_TABLES_H
#define EHPROF_ELF_ELF_TABLES_H

#include "elf/elf_file.h"

struct file_range {
	uint64_t offset, size;
};

/* Reads records a block at a time. */
struct table_reader {
	struct elf_file *obj;
	struct file_range left;
	size_t record_size, at, filled;
	unsigned char block[6144];
};

struct relocation {
	uint64_t offset;
	int64_t addend;
	uint32_t symbol, type;
};

struct symbol_tables {
	struct file_range symbols, names;
};

/* NULL if there is none. */
const struct elf_section *elf_section_at(const struct elf_file *obj,
					 uint32_t index);
const struct elf_section *elf_section_of_type(const struct elf_file *obj,
					      uint32_t type);
bool elf_segment_is_code(const struct elf_segment *segment);
/* False for a separate debug file, whose code is left out. */
bool elf_file_has_code(const struct elf_file *obj);
bool elf_file_has_dwarf(const struct elf_file *obj);
bool elf_file_contains(const struct elf_file *obj, struct file_range range);
/* Its bytes and a NUL, to be freed; NULL if it is missing or over @limit. */
char *elf_file_read_section(struct elf_file *obj, const char *name,
			    size_t limit, size_t *size);

/*
 * A kernel module has no addresses of its own, so its code sections are laid
 * end to end. Returns each section's address by index, to be freed; 0 for data.
 */
uint64_t *elf_file_place_sections(const struct elf_file *obj);

/* The value of @tag in the dynamic segment, or 0. */
uint64_t layout_dynamic(struct elf_file *obj, int64_t tag);
/* @type is SHT_SYMTAB or SHT_DYNSYM. The latter needs no section headers. */
bool layout_symbol_tables(struct elf_file *obj, uint32_t type,
			  struct symbol_tables *out);
size_t layout_symbol_size(const struct elf_file *obj);
bool layout_symbol(struct elf_file *obj, const struct symbol_tables *tables,
		   uint32_t index, Elf64_Sym *out);

void layout_read_symbols(struct table_reader *reader, struct elf_file *obj,
			 struct file_range range);
bool layout_next_symbol(struct table_reader *reader, Elf64_Sym *out);
void layout_read_relocations(struct table_reader *reader, struct elf_file *obj,
			     struct file_range range, bool with_addends);
bool layout_next_relocation(struct table_reader *reader,
			    struct relocation *out);

#endif
