// SPDX-License-Identifier: GPL-2.0-or-later
/* An ELF file's symbols, relocations and dynamic tags, read a block at a time. */
#include "elf/elf_tables.h"

#define MAX_DYNAMIC_BYTES (4096 * sizeof(GElf_Dyn))
#define MAX_HASH_BUCKETS (1U << 22)
#define MAX_HASH_CHAIN 4096

void elf_table_open(struct elf_table *table, struct elf_file *elf,
		    Elf_Type type, struct file_range range)
{
	table->elf = elf;
	table->is_64bit = elf_file_info(elf)->is_64bit;
	table->type = type == ELF_T_RELA && !table->is_64bit ? ELF_T_REL : type;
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

bool elf_table_next(struct elf_table *table, void *out)
{
	if (table->at == table->filled) {
		size_t size = MIN(table->left.size, sizeof(table->block));

		size -= size % table->record_size;
		if (!size ||
		    !elf_file_read(table->elf, table->left.offset, table->block,
				   size) ||
		    !elf_record_to_host(table->is_64bit, table->type,
					table->block, size))
			return false;
		table->left.offset += size;
		table->left.size -= size;
		table->at = 0;
		table->filled = size;
	}
	elf_record_widen(table->is_64bit, table->type, table->block + table->at,
			 table->record_size, out);
	table->at += table->record_size;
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
	struct {
		uint32_t nr_buckets, first_symbol, nr_bloom_words, bloom_shift;
	} header;

	if (!elf_file_read(elf, file_offset, &header, sizeof(header)))
		return false;
	out->nr_buckets = header.nr_buckets;
	out->first_symbol = header.first_symbol;
	out->buckets = file_offset + sizeof(header) +
		       header.nr_bloom_words * word_size;
	out->chains = out->buckets + 4ULL * header.nr_buckets;
	return true;
}

/* The last symbol ends the chain that starts highest. */
static uint64_t count_by_gnu_hash(struct elf_file *elf, uint64_t address)
{
	uint32_t word = 0, last = 0;
	struct elf_table buckets;
	struct gnu_hash hash;
	uint64_t offset;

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
		if (!elf_file_read(elf,
				   hash.chains + (i - hash.first_symbol) * 4,
				   &word, sizeof(word)))
			break;
		if (word & 1)
			return i + 1;
	}
	return 0;
}

static uint64_t count_dynamic_symbols(struct elf_file *elf)
{
	uint64_t hash = elf_tables_dynamic(elf, DT_HASH);
	uint32_t nr_chains;

	if (hash &&
	    elf_file_read_address(elf, hash + 4, &nr_chains, sizeof(nr_chains)))
		return nr_chains;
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
