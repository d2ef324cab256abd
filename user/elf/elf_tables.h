/* SPDX-License-Identifier: GPL-2.0-or-later */
/* An ELF file's symbols, relocations and dynamic tags, read a block at a time. */
#ifndef EHPROF_ELF_ELF_TABLES_H
#define EHPROF_ELF_ELF_TABLES_H

#include "elf/elf_file.h"

/* An iterator over records of one type. */
struct elf_table {
	struct elf_file *elf;
	Elf_Type type;
	bool is_64bit, marks_mips16;
	struct file_range left;
	size_t record_size, at, filled;
	unsigned char block[6144];
};

struct symbol_tables {
	struct file_range symbols, names;
};

/* The header of .gnu.hash, and the file offsets of the arrays after it. */
struct gnu_hash {
	uint32_t nr_buckets, first_symbol;
	uint64_t buckets, chains;
};

/* ELF_T_RELA also stands for ELF_T_REL, which the 32-bit architectures use. */
void elf_table_open(struct elf_table *table, struct elf_file *elf,
		    Elf_Type type, struct file_range range);
void elf_table_open_dynamic(struct elf_table *table, struct elf_file *elf);
/*
 * @out is the GElf_* type of the table's records. The address of a MIPS16
 * function has bit 0 set, as that of a Thumb function has.
 */
bool elf_table_next(struct elf_table *table, void *out);

/* The value of @tag in the dynamic segment, or 0. */
uint64_t elf_tables_dynamic(struct elf_file *elf, int64_t tag);
/* The bytes that a pair of tags gives, such as DT_JMPREL and DT_PLTRELSZ. */
struct file_range elf_tables_dynamic_range(struct elf_file *elf,
					   int64_t address_tag,
					   int64_t size_tag);
/* The relocations that are not the PLT's. */
struct file_range elf_tables_data_relocations(struct elf_file *elf);

/* @type is SHT_SYMTAB or SHT_DYNSYM. The latter needs no section headers. */
bool elf_tables_symbols(struct elf_file *elf, uint32_t type,
			struct symbol_tables *out);
/* Reads one symbol of the table that starts at @file_offset. */
bool elf_tables_symbol(struct elf_file *elf, uint64_t file_offset,
		       uint64_t index, GElf_Sym *out);
bool elf_tables_gnu_hash(struct elf_file *elf, uint64_t file_offset,
			 struct gnu_hash *out);

#endif
