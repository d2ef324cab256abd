// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks a name up in the hash table, as the dynamic linker does, or in .symtab. */
#include "elf/elf_hash.h"

#include <string.h>

#include "elf/elf_tables.h"
#include "util/map.h"

#define MAX_CHAIN 256
#define MAX_NAME 128
#define BLOCK_BYTES (48 << 10)
#define MAX_TABLE_BYTES (256u << 20)
#define MAX_MATCHES 256

struct search {
	struct elf_file *elf;
	const char *name;
	uint64_t symbols, strings, table; /* file offsets */
	bool is_gnu;
	struct exported found;
};

static bool word_at(struct search *search, uint64_t array, uint64_t index,
		    uint32_t *word)
{
	uint64_t value = 0;
	bool is_read =
		elf_file_read_number(search->elf, array + 4 * index, 4, &value);

	*word = (uint32_t)value;
	return is_read;
}

static bool is_wanted(struct search *search, uint64_t index)
{
	size_t size = strlen(search->name) + 1;
	char name[MAX_NAME];
	GElf_Sym symbol;

	if (!elf_tables_symbol(search->elf, search->symbols, index, &symbol))
		return false;
	search->found = (struct exported){ symbol.st_value, symbol.st_size };
	return symbol.st_shndx != SHN_UNDEF && size <= sizeof(name) &&
	       elf_file_read(search->elf, search->strings + symbol.st_name,
			     name, size) &&
	       !memcmp(name, search->name, size);
}

static bool search_gnu(struct search *search)
{
	uint32_t hash = (uint32_t)elf_gnu_hash(search->name), index, entry;
	struct gnu_hash table;

	if (!elf_tables_gnu_hash(search->elf, search->table, &table) ||
	    !table.nr_buckets ||
	    !word_at(search, table.buckets, hash % table.nr_buckets, &index) ||
	    !index || index < table.first_symbol)
		return false;
	for (int i = 0; i < MAX_CHAIN; i++, index++) {
		if (!word_at(search, table.chains, index - table.first_symbol,
			     &entry))
			break;
		if ((entry | 1) == (hash | 1) && is_wanted(search, index))
			return true;
		if (entry & 1)
			break;
	}
	return false;
}

static bool search_sysv(struct search *search)
{
	uint32_t hash = (uint32_t)elf_hash(search->name), nr_buckets, index;

	if (!word_at(search, search->table, 0, &nr_buckets) || !nr_buckets ||
	    !word_at(search, search->table, 2ULL + hash % nr_buckets, &index))
		return false;
	for (int i = 0; i < MAX_CHAIN && index; i++) {
		if (is_wanted(search, index))
			return true;
		if (!word_at(search, search->table, 2ULL + nr_buckets + index,
			     &index))
			break;
	}
	return false;
}

/* The dynamic segment leads to them too, in a file with no section headers. */
static bool find_table(struct elf_file *elf, const char *section_name,
		       int64_t tag, uint64_t *file_offset)
{
	const struct elf_section *section = elf_section(elf, section_name);
	uint64_t address;

	if (section)
		*file_offset = section->file_offset;
	if (elf_section(elf, ".text"))
		return section;
	address = elf_tables_dynamic(elf, tag);
	return address && elf_file_offset_of(elf, address, file_offset);
}

static bool search_start(struct search *search, struct elf_file *elf)
{
	*search = (struct search){ .elf = elf };
	search->is_gnu =
		find_table(elf, ".gnu.hash", DT_GNU_HASH, &search->table);
	return (search->is_gnu ||
		find_table(elf, ".hash", DT_HASH, &search->table)) &&
	       find_table(elf, ".dynsym", DT_SYMTAB, &search->symbols) &&
	       find_table(elf, ".dynstr", DT_STRTAB, &search->strings);
}

static bool search_for(struct search *search, const char *name,
		       struct exported *out)
{
	search->name = name;
	if (!(search->is_gnu ? search_gnu(search) : search_sysv(search)))
		return false;
	if (out)
		*out = search->found;
	return true;
}

bool elf_hash_find(struct elf_file *elf, const char *name, struct exported *out)
{
	struct search search;

	return search_start(&search, elf) && search_for(&search, name, out);
}

/*
 * Maps each offset in @strings at which a wanted name starts to its query. A
 * name can be the tail of a longer one, so strings are compared from their ends.
 */
static void find_strings(struct elf_file *elf,
			 const struct elf_section *strings,
			 struct symbol_query *queries, size_t count,
			 struct map *matches)
{
	AUTO_FREE char *block = xmalloc(BLOCK_BYTES);
	uint32_t by_last_byte[256] = { 0 };
	size_t lengths[32];

	for (size_t i = 0; i < count; i++) {
		lengths[i] = strlen(queries[i].name);
		if (!queries[i].found)
			by_last_byte[(uint8_t)queries[i].name[lengths[i] - 1]] |=
				1u << i;
	}
	for (uint64_t offset = 0;
	     offset < strings->size && matches->count < MAX_MATCHES;
	     offset += BLOCK_BYTES - MAX_NAME) {
		size_t size = (size_t)MIN(strings->size - offset, BLOCK_BYTES);
		const char *end = block;

		if (!elf_file_read(elf, strings->file_offset + offset, block,
				   size))
			return;
		while (++end < block + size &&
		       (end = memchr(end, 0, (size_t)(block + size - end)))) {
			size_t at = (size_t)(end - block);

			for (uint32_t left = by_last_byte[(uint8_t)end[-1]];
			     left; left &= left - 1) {
				struct symbol_query *query =
					&queries[__builtin_ctz(left)];
				size_t length = lengths[query - queries];

				if (length <= at &&
				    *(end - length) == *query->name &&
				    !memcmp(end - length, query->name, length))
					map_put(matches, offset + at - length,
						query);
			}
		}
	}
}

static void find_symbols(struct elf_file *elf,
			 const struct elf_section *symbols,
			 const struct map *matches)
{
	struct elf_table table;
	GElf_Sym symbol;

	elf_table_open(&table, elf, ELF_T_SYM, elf_section_range(symbols));
	while (elf_table_next(&table, &symbol)) {
		struct symbol_query *query = map_get(matches, symbol.st_name);

		if (!query || symbol.st_shndx == SHN_UNDEF)
			continue;
		query->at =
			(struct exported){ symbol.st_value, symbol.st_size };
		query->found = true;
	}
}

void elf_hash_find_all(struct elf_file *elf, struct symbol_query *queries,
		       size_t count)
{
	const struct elf_section *symbols = elf_section(elf, ".symtab");
	const struct elf_section *strings = elf_section(elf, ".strtab");
	AUTO_MAP struct map matches = { 0 };
	struct search search;
	bool has_exports = search_start(&search, elf);

	for (size_t i = 0; i < count; i++)
		queries[i].found =
			has_exports &&
			search_for(&search, queries[i].name, &queries[i].at);
	if (!symbols || !strings || symbols->size > MAX_TABLE_BYTES ||
	    strings->size > MAX_TABLE_BYTES)
		return;
	find_strings(elf, strings, queries, count, &matches);
	if (matches.count)
		find_symbols(elf, symbols, &matches);
}
