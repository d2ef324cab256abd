// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks a name up in an object's hash table, as the dynamic linker does, or in .symtab. */
#include "elf/elf_hash.h"

#include <string.h>

#include "elf/elf_tables.h"
#include "util/map.h"

#define MAX_CHAIN 256
#define MAX_NAME 64
/* A whole number of symbols of either size. */
#define BLOCK_BYTES (48 << 10)
#define MAX_TABLE_BYTES (256u << 20)
#define MAX_MATCHES 256

struct search {
	struct elf_file *obj;
	const char *name;
	uint64_t symbols, strings, table; /* file offsets */
	bool is_gnu;
	struct exported found;
};

static bool word_at(struct search *search, uint64_t index, uint32_t *word)
{
	return elf_file_read(search->obj, search->table + 4 * index, word, 4);
}

static size_t symbol_bytes(const struct elf_file *obj)
{
	return elf_file_info(obj)->is_64bit ? sizeof(Elf64_Sym) :
					      sizeof(Elf32_Sym);
}

static Elf64_Sym widen(const struct elf_file *obj, const void *bytes)
{
	Elf64_Sym wide;
	Elf32_Sym narrow;

	if (elf_file_info(obj)->is_64bit) {
		memcpy(&wide, bytes, sizeof(wide));
		return wide;
	}
	memcpy(&narrow, bytes, sizeof(narrow));
	return (Elf64_Sym){ .st_name = narrow.st_name,
			    .st_shndx = narrow.st_shndx,
			    .st_value = narrow.st_value,
			    .st_size = narrow.st_size };
}

static bool is_wanted(struct search *search, uint64_t index)
{
	size_t size = strlen(search->name) + 1;
	size_t entry_size = symbol_bytes(search->obj);
	char name[MAX_NAME];
	Elf64_Sym symbol;

	if (!elf_file_read(search->obj, search->symbols + index * entry_size,
			   &symbol, entry_size))
		return false;
	symbol = widen(search->obj, &symbol);
	search->found = (struct exported){ symbol.st_value, symbol.st_size };
	return symbol.st_shndx != SHN_UNDEF && size <= sizeof(name) &&
	       elf_file_read(search->obj, search->strings + symbol.st_name,
			     name, size) &&
	       !memcmp(name, search->name, size);
}

static bool search_gnu(struct search *search)
{
	struct {
		uint32_t nr_buckets, first_symbol, nr_filters, shift;
	} header;
	uint32_t hash = 5381, index, entry;
	uint64_t buckets;

	for (const char *at = search->name; *at; at++)
		hash = hash * 33 + (uint8_t)*at;
	if (!elf_file_read(search->obj, search->table, &header,
			   sizeof(header)) ||
	    !header.nr_buckets)
		return false;
	buckets = 4 + (uint64_t)header.nr_filters *
			      (elf_file_info(search->obj)->is_64bit ? 2 : 1);
	if (!word_at(search, buckets + hash % header.nr_buckets, &index) ||
	    !index || index < header.first_symbol)
		return false;
	for (int i = 0; i < MAX_CHAIN; i++, index++) {
		if (!word_at(search,
			     buckets + header.nr_buckets +
				     (index - header.first_symbol),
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

	if (!word_at(search, 0, &nr_buckets) || !nr_buckets ||
	    !word_at(search, 2ULL + hash % nr_buckets, &index))
		return false;
	for (int i = 0; i < MAX_CHAIN && index; i++) {
		if (is_wanted(search, index))
			return true;
		if (!word_at(search, 2ULL + nr_buckets + index, &index))
			break;
	}
	return false;
}

/* The dynamic segment leads to them too, in a file with no section headers. */
static bool find_table(struct elf_file *obj, const char *section_name,
		       int64_t tag, uint64_t *file_offset)
{
	const struct elf_section *section = elf_section(obj, section_name);
	uint64_t address;

	if (section)
		*file_offset = section->file_offset;
	if (elf_section(obj, ".text"))
		return section;
	address = layout_dynamic(obj, tag);
	return address && elf_file_offset_of(obj, address, file_offset);
}

static bool search_start(struct search *search, struct elf_file *obj)
{
	*search = (struct search){ .obj = obj };
	if (!find_table(obj, ".dynsym", DT_SYMTAB, &search->symbols) ||
	    !find_table(obj, ".dynstr", DT_STRTAB, &search->strings))
		return false;
	search->is_gnu =
		find_table(obj, ".gnu.hash", DT_GNU_HASH, &search->table);
	return search->is_gnu ||
	       find_table(obj, ".hash", DT_HASH, &search->table);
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

bool elf_hash_find(struct elf_file *obj, const char *name, struct exported *out)
{
	struct search search;

	return search_start(&search, obj) && search_for(&search, name, out);
}

/*
 * Maps each offset in @strings at which a wanted name starts to its query. A
 * name can be the tail of a longer one, so strings are compared from their ends.
 */
static void find_strings(struct elf_file *obj,
			 const struct elf_section *strings,
			 struct symbol_query *queries, size_t count,
			 struct map *matches)
{
	AUTO_FREE char *block = xmalloc(BLOCK_BYTES);
	uint32_t by_last_byte[256] = { 0 };

	for (size_t i = 0; i < count; i++)
		if (!queries[i].found)
			by_last_byte[(uint8_t)strchr(queries[i].name, 0)[-1]] |=
				1u << i;
	for (uint64_t offset = 0;
	     offset < strings->size && matches->count < MAX_MATCHES;
	     offset += BLOCK_BYTES - MAX_NAME) {
		size_t size = (size_t)MIN(strings->size - offset, BLOCK_BYTES);
		const char *end = block;

		if (!elf_file_read(obj, strings->file_offset + offset, block,
				   size))
			return;
		while (++end < block + size &&
		       (end = memchr(end, 0, (size_t)(block + size - end)))) {
			size_t at = (size_t)(end - block);

			for (uint32_t left = by_last_byte[(uint8_t)end[-1]];
			     left; left &= left - 1) {
				struct symbol_query *query =
					&queries[__builtin_ctz(left)];
				size_t length = strlen(query->name);

				if (length <= at &&
				    !memcmp(end - length, query->name, length))
					map_put(matches, offset + at - length,
						query);
			}
		}
	}
}

static void find_symbols(struct elf_file *obj,
			 const struct elf_section *symbols,
			 const struct map *matches)
{
	AUTO_FREE char *block = xmalloc(BLOCK_BYTES);
	size_t step = symbol_bytes(obj);

	for (uint64_t offset = 0; offset < symbols->size;
	     offset += BLOCK_BYTES) {
		size_t size = (size_t)MIN(symbols->size - offset, BLOCK_BYTES);

		if (!elf_file_read(obj, symbols->file_offset + offset, block,
				   size))
			return;
		for (size_t at = 0; at + step <= size; at += step) {
			Elf64_Sym symbol = widen(obj, block + at);
			struct symbol_query *query =
				map_get(matches, symbol.st_name);

			if (!query || symbol.st_shndx == SHN_UNDEF)
				continue;
			query->at = (struct exported){ symbol.st_value,
						       symbol.st_size };
			query->found = true;
		}
	}
}

void elf_hash_find_all(struct elf_file *obj, struct symbol_query *queries,
		       size_t count)
{
	const struct elf_section *symbols = elf_section(obj, ".symtab");
	const struct elf_section *strings = elf_section(obj, ".strtab");
	AUTO_MAP struct map matches = { 0 };
	struct search search;
	bool has_exports = search_start(&search, obj);

	for (size_t i = 0; i < count; i++)
		queries[i].found =
			has_exports &&
			search_for(&search, queries[i].name, &queries[i].at);
	if (!symbols || !strings || symbols->size > MAX_TABLE_BYTES ||
	    strings->size > MAX_TABLE_BYTES)
		return;
	find_strings(obj, strings, queries, count, &matches);
	if (matches.count)
		find_symbols(obj, symbols, &matches);
}
