// SPDX-License-Identifier: GPL-2.0-or-later
/* The tables of an ELF file of either class, read through bounded reads. */
#include "elf/elf_tables.h"

#include <string.h>

#define MAX_DYNAMIC_ENTRIES 4096
#define MAX_HASH_BUCKETS (1U << 22)
#define MAX_HASH_CHAIN 4096
#define FIRST_PLACED_ADDRESS 0x1000

const struct elf_section *elf_section_at(const struct elf_file *obj,
					 uint32_t index)
{
	const struct elf_file_info *info = elf_file_info(obj);

	return index < info->nr_sections ? &info->sections[index] : NULL;
}

const struct elf_section *elf_section_of_type(const struct elf_file *obj,
					      uint32_t type)
{
	const struct elf_file_info *info = elf_file_info(obj);

	for (size_t i = 0; i < info->nr_sections; i++) {
		if (info->sections[i].type == type)
			return &info->sections[i];
	}
	return NULL;
}

bool elf_segment_is_code(const struct elf_segment *segment)
{
	return segment->type == PT_LOAD && (segment->flags & PF_X);
}

bool elf_file_has_code(const struct elf_file *obj)
{
	const struct elf_section *text = elf_section(obj, ".text");

	return !text || text->type != SHT_NOBITS;
}

bool elf_file_has_dwarf(const struct elf_file *obj)
{
	const struct elf_section *info = elf_section(obj, ".debug_info");

	return info ? info->type != SHT_NOBITS :
		      elf_section(obj, ".zdebug_info") != NULL;
}

char *elf_file_read_section(struct elf_file *obj, const char *name,
			    size_t limit, size_t *size)
{
	const struct elf_section *section = elf_section(obj, name);
	AUTO_FREE char *bytes = NULL;

	if (!section || section->type == SHT_NOBITS || section->size > limit)
		return NULL;
	bytes = xcalloc(section->size + 1, 1);
	if (!elf_file_read(obj, section->file_offset, bytes, section->size))
		return NULL;
	*size = section->size;
	return TAKE(bytes);
}

uint64_t *elf_file_place_sections(const struct elf_file *obj)
{
	const struct elf_file_info *info = elf_file_info(obj);
	uint64_t *addresses = xcalloc(info->nr_sections + 1, sizeof(uint64_t));
	uint64_t next = FIRST_PLACED_ADDRESS;

	for (size_t i = 0; i < info->nr_sections; i++) {
		if (!(info->sections[i].flags & SHF_EXECINSTR))
			continue;
		addresses[i] = next;
		/* With a gap, so that one section's end is no other's start. */
		next += info->sections[i].size + 16;
	}
	return addresses;
}

static void reader_start(struct table_reader *reader, struct elf_file *obj,
			 struct file_range range, size_t record_size)
{
	reader->obj = obj;
	reader->left = range;
	reader->record_size = record_size;
	reader->at = reader->filled = 0;
}

static bool reader_next(struct table_reader *reader, void *record)
{
	if (reader->at == reader->filled) {
		size_t size = MIN(reader->left.size, sizeof(reader->block));

		size -= size % reader->record_size;
		if (!size || !elf_file_read(reader->obj, reader->left.offset,
					    reader->block, size))
			return false;
		reader->left.offset += size;
		reader->left.size -= size;
		reader->at = 0;
		reader->filled = size;
	}
	memcpy(record, reader->block + reader->at, reader->record_size);
	reader->at += reader->record_size;
	return true;
}

uint64_t layout_dynamic(struct elf_file *obj, int64_t tag)
{
	const struct elf_file_info *info = elf_file_info(obj);
	struct file_range range = { 0 };
	struct table_reader reader;
	union {
		Elf32_Dyn narrow;
		Elf64_Dyn wide;
	} entry = { .wide = { 0 } };

	for (size_t i = 0; i < info->nr_segments; i++) {
		if (info->segments[i].type != PT_DYNAMIC)
			continue;
		range.offset = info->segments[i].file_offset;
		range.size = MIN(info->segments[i].file_size,
				 MAX_DYNAMIC_ENTRIES * sizeof(Elf64_Dyn));
	}
	reader_start(&reader, obj, range,
		     info->is_64bit ? sizeof(Elf64_Dyn) : sizeof(Elf32_Dyn));
	while (reader_next(&reader, &entry)) {
		int64_t found = info->is_64bit ? entry.wide.d_tag :
						 entry.narrow.d_tag;

		if (found == DT_NULL)
			break;
		if (found == tag)
			return info->is_64bit ? entry.wide.d_un.d_val :
						entry.narrow.d_un.d_val;
	}
	return 0;
}

/* The last symbol ends the chain that starts highest. */
static uint64_t count_by_gnu_hash(struct elf_file *obj, uint64_t address)
{
	struct {
		uint32_t nr_buckets, first_symbol, nr_bloom_words, bloom_shift;
	} header;
	uint64_t word_size = elf_file_info(obj)->is_64bit ? 8 : 4;
	struct table_reader reader;
	struct file_range buckets;
	uint32_t word = 0, last = 0;

	if (!elf_file_offset_of(obj, address, &buckets.offset) ||
	    !elf_file_read(obj, buckets.offset, &header, sizeof(header)) ||
	    header.nr_buckets > MAX_HASH_BUCKETS)
		return 0;
	buckets.offset += sizeof(header) + header.nr_bloom_words * word_size;
	buckets.size = header.nr_buckets * 4ULL;
	reader_start(&reader, obj, buckets, sizeof(word));
	while (reader_next(&reader, &word))
		last = MAX(last, word);
	if (last < header.first_symbol)
		return header.first_symbol;

	for (uint64_t i = last; i - last < MAX_HASH_CHAIN; i++) {
		uint64_t link = buckets.offset + buckets.size +
				(i - header.first_symbol) * 4;

		if (!elf_file_read(obj, link, &word, sizeof(word)))
			break;
		if (word & 1)
			return i + 1;
	}
	return 0;
}

static uint64_t count_dynamic_symbols(struct elf_file *obj)
{
	uint64_t hash = layout_dynamic(obj, DT_HASH);
	uint32_t nr_chains;

	if (hash &&
	    elf_file_read_address(obj, hash + 4, &nr_chains, sizeof(nr_chains)))
		return nr_chains;
	hash = layout_dynamic(obj, DT_GNU_HASH);
	return hash ? count_by_gnu_hash(obj, hash) : 0;
}

static bool dynamic_symbol_tables(struct elf_file *obj,
				  struct symbol_tables *out)
{
	uint64_t symbols = layout_dynamic(obj, DT_SYMTAB);
	uint64_t names = layout_dynamic(obj, DT_STRTAB);

	if (!symbols || !names ||
	    !elf_file_offset_of(obj, symbols, &out->symbols.offset) ||
	    !elf_file_offset_of(obj, names, &out->names.offset))
		return false;
	out->symbols.size =
		count_dynamic_symbols(obj) * layout_symbol_size(obj);
	out->names.size = layout_dynamic(obj, DT_STRSZ);
	return true;
}

bool elf_file_contains(const struct elf_file *obj, struct file_range range)
{
	uint64_t size = elf_file_info(obj)->size;

	return range.offset <= size && range.size <= size - range.offset;
}

bool layout_symbol_tables(struct elf_file *obj, uint32_t type,
			  struct symbol_tables *out)
{
	const struct elf_section *symbols, *names;

	symbols = elf_section_of_type(obj, type);
	names = symbols ? elf_section_at(obj, symbols->link) : NULL;
	if (names && names->type == SHT_STRTAB) {
		out->symbols.offset = symbols->file_offset;
		out->symbols.size = symbols->size;
		out->names.offset = names->file_offset;
		out->names.size = names->size;
	} else if (type != SHT_DYNSYM || !elf_file_has_code(obj) ||
		   !dynamic_symbol_tables(obj, out)) {
		return false;
	}
	return elf_file_contains(obj, out->symbols) &&
	       elf_file_contains(obj, out->names);
}

size_t layout_symbol_size(const struct elf_file *obj)
{
	return elf_file_info(obj)->is_64bit ? sizeof(Elf64_Sym) :
					      sizeof(Elf32_Sym);
}

void layout_read_symbols(struct table_reader *reader, struct elf_file *obj,
			 struct file_range range)
{
	reader_start(reader, obj, range, layout_symbol_size(obj));
}

bool layout_next_symbol(struct table_reader *reader, Elf64_Sym *out)
{
	Elf32_Sym narrow = { 0 };

	if (reader->record_size == sizeof(*out))
		return reader_next(reader, out);
	if (!reader_next(reader, &narrow))
		return false;
	*out = (Elf64_Sym){ .st_name = narrow.st_name,
			    .st_info = narrow.st_info,
			    .st_shndx = narrow.st_shndx,
			    .st_value = narrow.st_value,
			    .st_size = narrow.st_size };
	return true;
}

bool layout_symbol(struct elf_file *obj, const struct symbol_tables *tables,
		   uint32_t index, Elf64_Sym *out)
{
	uint64_t size = layout_symbol_size(obj);
	struct file_range one = { tables->symbols.offset + index * size, size };
	struct table_reader reader;

	layout_read_symbols(&reader, obj, one);
	return layout_next_symbol(&reader, out);
}

void layout_read_relocations(struct table_reader *reader, struct elf_file *obj,
			     struct file_range range, bool with_addends)
{
	size_t word_size = elf_file_info(obj)->is_64bit ? 8 : 4;

	reader_start(reader, obj, range, word_size * (with_addends ? 3 : 2));
}

bool layout_next_relocation(struct table_reader *reader, struct relocation *out)
{
	union {
		Elf32_Rela narrow;
		Elf64_Rela wide;
	} entry = { .wide = { 0 } };

	if (!reader_next(reader, &entry))
		return false;
	if (elf_file_info(reader->obj)->is_64bit)
		*out = (struct relocation){ entry.wide.r_offset,
					    entry.wide.r_addend,
					    ELF64_R_SYM(entry.wide.r_info),
					    ELF64_R_TYPE(entry.wide.r_info) };
	else
		*out = (struct relocation){ entry.narrow.r_offset,
					    entry.narrow.r_addend,
					    ELF32_R_SYM(entry.narrow.r_info),
					    ELF32_R_TYPE(entry.narrow.r_info) };
	return true;
}
