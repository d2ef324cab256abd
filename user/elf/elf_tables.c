// SPDX-License-Identifier: GPL-2.0-or-later
/* An ELF file's symbols, relocations and dynamic tags, read a block at a time. */
#include "elf/elf_tables.h"

#define MAX_DYNAMIC_BYTES (4096 * sizeof(GElf_Dyn))
#define MAX_HASH_BUCKETS (1U << 22)
#define MAX_HASH_CHAIN 4096
#define STO_MIPS16_MARK 0xf0

void elf_table_open(struct elf_table *table, struct elf_file *elf,
		    Elf_Type type, struct file_range range)
{
	table->elf = elf;
	table->is_64bit = elf_file_info(elf)->is_64bit;
	table->type = type == ELF_T_RELA && !table->is_64bit ? ELF_T_REL : type;
	table->marks_mips16 = type == ELF_T_SYM &&
			      elf_file_info(elf)->machine == EM_MIPS;
	table->left = range;
	table->record_size = elf_record_size(table->is_64bit, table->type);
	table->at = table->filled = 0;
}

void elf_table_open_dynamic(struct elf_table *table, struct elf_file *elf)
{
	struct file_range range = { 0 };

	elf_for_each_segment(seg, elf) {
		if (seg->type != PT_DYNAMIC)
			continue;
		range.offset = seg->file_offset;
		range.size = MIN(seg->file_size, MAX_DYNAMIC_BYTES);
	}
	elf_table_open(table, elf, ELF_T_DYN, range);
}

/* .symtab keeps in st_other what .dynsym keeps in the address, as ARM does. */
static void mark_mips16(GElf_Sym *sym)
{
	if ((sym->st_other & STO_MIPS16_MARK) == STO_MIPS16_MARK)
		sym->st_value |= 1;
}

bool elf_table_next(struct elf_table *table, void *out)
{
	if (table->at == table->filled) {
		size_t size = MIN(table->left.size, sizeof(table->block));

		size -= size % table->record_size;
		if (!size ||
		    !elf_file_read(table->elf, table->left.offset, table->block,
				   size) ||
		    !elf_record_to_host(table->is_64bit,
					elf_file_info(table->elf)->is_big_endian,
					table->type, table->block, size))
			return false;
		table->left.offset += size;
		table->left.size -= size;
		table->at = 0;
		table->filled = size;
	}
	elf_record_widen(table->is_64bit, table->type, table->block + table->at,
			 table->record_size, out);
	table->at += table->record_size;
	if (table->marks_mips16)
		mark_mips16(out);
	return true;
}

uint64_t elf_tables_dynamic(struct elf_file *elf, int64_t tag)
{
	struct elf_table table;
	GElf_Dyn entry;

	elf_table_open_dynamic(&table, elf);
	while (elf_table_next(&table, &entry) && entry.d_tag != DT_NULL)
		if (entry.d_tag == tag)
			return entry.d_un.d_val;
	return 0;
}

struct file_range elf_tables_dynamic_range(struct elf_file *elf,
					   int64_t address_tag,
					   int64_t size_tag)
{
	uint64_t address = elf_tables_dynamic(elf, address_tag);
	struct file_range range = { 0 };

	if (address && elf_file_offset_of(elf, address, &range.offset))
		range.size = elf_tables_dynamic(elf, size_tag);
	return range;
}

struct file_range elf_tables_data_relocations(struct elf_file *elf)
{
	if (elf_file_info(elf)->is_64bit)
		return elf_tables_dynamic_range(elf, DT_RELA, DT_RELASZ);
	return elf_tables_dynamic_range(elf, DT_REL, DT_RELSZ);
}

bool elf_tables_gnu_hash(struct elf_file *elf, uint64_t file_offset,
			 struct gnu_hash *out)
{
	uint64_t word_size = elf_file_info(elf)->word_size;
	uint8_t header[16];

	if (!elf_file_read(elf, file_offset, header, sizeof(header)))
		return false;
	out->nr_buckets = (uint32_t)elf_file_number(elf, header, 4);
	out->first_symbol = (uint32_t)elf_file_number(elf, header + 4, 4);
	/* The Bloom filter lies between. */
	out->buckets = file_offset + sizeof(header) +
		       elf_file_number(elf, header + 8, 4) * word_size;
	out->chains = out->buckets + 4ULL * out->nr_buckets;
	return true;
}

/* The last symbol ends the chain that starts highest. */
static uint64_t count_by_gnu_hash(struct elf_file *elf, uint64_t address)
{
	uint32_t word = 0, last = 0;
	struct elf_table buckets;
	struct gnu_hash hash;
	uint64_t offset, entry;

	if (!elf_file_offset_of(elf, address, &offset) ||
	    !elf_tables_gnu_hash(elf, offset, &hash) ||
	    hash.nr_buckets > MAX_HASH_BUCKETS)
		return 0;
	elf_table_open(&buckets, elf, ELF_T_WORD,
		       (struct file_range){ hash.buckets,
					    4ULL * hash.nr_buckets });
	while (elf_table_next(&buckets, &word))
		last = MAX(last, word);
	if (last < hash.first_symbol)
		return hash.first_symbol;

	for (uint64_t i = last; i - last < MAX_HASH_CHAIN; i++) {
		if (!elf_file_read_number(
			    elf, hash.chains + (i - hash.first_symbol) * 4, 4,
			    &entry))
			break;
		if (entry & 1)
			return i + 1;
	}
	return 0;
}

static uint64_t count_dynamic_symbols(struct elf_file *elf)
{
	uint64_t hash = elf_tables_dynamic(elf, DT_HASH);
	uint64_t count = 0;

	/* MIPS has a hash table of its own, so it may have neither of these. */
	if (elf_file_info(elf)->machine == EM_MIPS)
		count = (uint32_t)elf_tables_dynamic(elf, DT_MIPS_SYMTABNO);
	if (count ||
	    (hash && elf_file_read_number_at(elf, hash + 4, 4, &count)))
		return count;
	hash = elf_tables_dynamic(elf, DT_GNU_HASH);
	return hash ? count_by_gnu_hash(elf, hash) : 0;
}

static bool dynamic_symbol_tables(struct elf_file *elf,
				  struct symbol_tables *out)
{
	uint64_t symbols = elf_tables_dynamic(elf, DT_SYMTAB);
	size_t size = elf_record_size(elf_file_info(elf)->is_64bit, ELF_T_SYM);

	out->names = elf_tables_dynamic_range(elf, DT_STRTAB, DT_STRSZ);
	out->symbols.size = count_dynamic_symbols(elf) * size;
	return symbols && out->names.offset &&
	       elf_file_offset_of(elf, symbols, &out->symbols.offset);
}

bool elf_tables_symbols(struct elf_file *elf, uint32_t type,
			struct symbol_tables *out)
{
	const struct elf_section *symbols, *names;

	symbols = elf_section_of_type(elf, type);
	names = symbols ? elf_section_at(elf, symbols->link) : NULL;
	if (names && names->type == SHT_STRTAB) {
		out->symbols = elf_section_range(symbols);
		out->names = elf_section_range(names);
	} else if (type != SHT_DYNSYM || !elf_file_has_code(elf) ||
		   !dynamic_symbol_tables(elf, out)) {
		return false;
	}
	return elf_file_contains(elf, out->symbols) &&
	       elf_file_contains(elf, out->names);
}

bool elf_tables_symbol(struct elf_file *elf, uint64_t file_offset,
		       uint64_t index, GElf_Sym *out)
{
	uint64_t size =
		elf_record_size(elf_file_info(elf)->is_64bit, ELF_T_SYM);
	struct elf_table table;

	elf_table_open(&table, elf, ELF_T_SYM,
		       (struct file_range){ file_offset + index * size, size });
	return elf_table_next(&table, out);
}
