// SPDX-License-Identifier: GPL-2.0-or-later
/* Looks a name up in an object's hash table, as the dynamic linker does. */
#include "runtimes/exports.h"

#include <string.h>

#define MAX_CHAIN 256
#define MAX_NAME 64

struct search {
	struct object *obj;
	const char *name;
	uint64_t symbols, strings, table; /* file offsets */
	struct exported found;
};

static bool word_at(struct search *search, uint64_t index, uint32_t *word)
{
	return object_read(search->obj, search->table + 4 * index, word, 4);
}

static bool is_wanted(struct search *search, uint64_t index)
{
	size_t size = strlen(search->name) + 1;
	char name[MAX_NAME];
	Elf64_Sym wide;
	Elf32_Sym narrow;

	if (object_info(search->obj)->is_64bit) {
		if (!object_read(search->obj,
				 search->symbols + index * sizeof(wide), &wide,
				 sizeof(wide)))
			return false;
	} else {
		if (!object_read(search->obj,
				 search->symbols + index * sizeof(narrow),
				 &narrow, sizeof(narrow)))
			return false;
		wide = (Elf64_Sym){ .st_name = narrow.st_name,
				    .st_shndx = narrow.st_shndx,
				    .st_value = narrow.st_value,
				    .st_size = narrow.st_size };
	}
	search->found = (struct exported){ wide.st_value, wide.st_size };
	return wide.st_shndx != SHN_UNDEF && size <= sizeof(name) &&
	       object_read(search->obj, search->strings + wide.st_name, name,
			   size) &&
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
	if (!object_read(search->obj, search->table, &header, sizeof(header)) ||
	    !header.nr_buckets)
		return false;
	buckets = 4 + (uint64_t)header.nr_filters *
			      (object_info(search->obj)->is_64bit ? 2 : 1);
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

bool exports_find(struct object *obj, const char *name, struct exported *out)
{
	const struct object_section *symbols = object_section(obj, ".dynsym");
	const struct object_section *strings = object_section(obj, ".dynstr");
	const struct object_section *gnu = object_section(obj, ".gnu.hash");
	const struct object_section *table = gnu ? gnu :
						   object_section(obj, ".hash");
	struct search search = { .obj = obj, .name = name };

	if (!symbols || !strings || !table)
		return false;
	search.symbols = symbols->file_offset;
	search.strings = strings->file_offset;
	search.table = table->file_offset;
	if (!(gnu ? search_gnu(&search) : search_sysv(&search)))
		return false;
	if (out)
		*out = search.found;
	return true;
}
