// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The DWARF sections of one file, unpacked into a small ELF file in memory.
 * Given the original, libdw would map it, unpack every section without a
 * bound, and open whatever paths it names. The copy names no other file.
 */
#if WITH_DWARF
#include "symbols/dwarf/section_loader.h"

#include <dwarf.h>
#include <stdio.h>

#include "arch/arch_ops.h"
#include "elf/compressed.h"
#include "elf/elf_tables.h"
#include "util/vec.h"

#define NAME_SIZE 32
#define MAX_SECTION_SIZE (1ULL << 32)
#define MAX_MODULE_SYMBOLS (1U << 22)

static const char *const section_names[NR_DEBUG_SECTIONS] = {
	[DEBUG_INFO] = "debug_info",
	[DEBUG_ABBREV] = "debug_abbrev",
	[DEBUG_STR] = "debug_str",
	[DEBUG_STR_OFFSETS] = "debug_str_offsets",
	[DEBUG_RNGLISTS] = "debug_rnglists",
	[DEBUG_RANGES] = "debug_ranges",
	[DEBUG_ADDR] = "debug_addr",
	[DEBUG_LINE] = "debug_line",
	[DEBUG_LINE_STR] = "debug_line_str",
};

/* The copy's sections are the null one, these two, and then those above. */
enum {
	NAMES_INDEX = 1,
	FILLER_INDEX,
	FIRST_DEBUG_INDEX
};
#define NR_HEADERS (FIRST_DEBUG_INDEX + NR_DEBUG_SECTIONS)

struct elf_head {
	Elf64_Ehdr file;
	Elf64_Shdr sections[NR_HEADERS];
	char names[NR_HEADERS][NAME_SIZE];
	uint64_t filler;
};

static const struct elf_section *find_section(const struct elf_file *elf,
					      const char *prefix,
					      enum debug_section which,
					      const char *suffix)
{
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "%s%s%s", prefix, section_names[which],
		 suffix);
	/* Those in groups hold types, and no code. */
	elf_for_each_section(section, elf)
		if (section->type != SHT_NOBITS &&
		    !(section->flags & SHF_GROUP) &&
		    !strcmp(section->name, name))
			return section;
	return NULL;
}

typedef VEC(uint64_t) value_vec;

static void relocate_section(struct dwarf_sections *sections,
			     struct elf_file *elf, enum debug_section which,
			     const value_vec *values)
{
	const struct elf_file_info *info = elf_file_info(elf);
	const struct elf_section *section = find_section(
		elf, info->is_64bit ? ".rela." : ".rel.", which, "");
	unsigned char *bytes = sections->bytes + sections->parts[which].offset;
	size_t room = sections->parts[which].size;
	const struct arch_ops *arch = arch_ops_find(info->isa);
	struct elf_table table;
	GElf_Rela rela;

	if (!section || !arch)
		return;
	elf_table_open(&table, elf, ELF_T_RELA, elf_section_range(section));
	while (elf_table_next(&table, &rela)) {
		uint64_t type = GELF_R_TYPE(rela.r_info),
			 value = (uint64_t)rela.r_addend;
		size_t size = type == arch->reloc_abs32 ? 4 : 8;

		if (!type ||
		    (type != arch->reloc_abs32 && type != arch->reloc_abs64) ||
		    size > room || rela.r_offset > room - size ||
		    GELF_R_SYM(rela.r_info) >= values->count)
			continue;
		if (!info->is_64bit)
			value = elf_file_number(elf, bytes + rela.r_offset,
						size);
		value += values->items[GELF_R_SYM(rela.r_info)];
		store_number(bytes + rela.r_offset, value, size,
			     info->is_big_endian);
	}
}

/* A kernel module is linked only as it is loaded. */
static void relocate(struct dwarf_sections *sections, struct elf_file *elf)
{
	AUTO_FREE uint64_t *placed = elf_file_place_sections(elf);
	AUTO_VEC value_vec values = { 0 };
	struct symbol_tables tables;
	struct elf_table reader;
	GElf_Sym sym;

	if (!elf_tables_symbols(elf, SHT_SYMTAB, &tables))
		return;
	elf_table_open(&reader, elf, ELF_T_SYM, tables.symbols);
	while (values.count < MAX_MODULE_SYMBOLS &&
	       elf_table_next(&reader, &sym)) {
		if (elf_section_at(elf, sym.st_shndx))
			sym.st_value += placed[sym.st_shndx];
		vec_push(&values, sym.st_value);
	}
	for (int i = 0; i < NR_DEBUG_SECTIONS; i++)
		relocate_section(sections, elf, i, &values);
}

static void add_header(struct elf_head *head, size_t index, const char *name,
		       const char *suffix, size_t offset, size_t size)
{
	snprintf(head->names[index], NAME_SIZE, ".%s%s", name, suffix);
	head->sections[index] = (Elf64_Shdr){
		.sh_name = (Elf64_Word)(index * NAME_SIZE),
		.sh_type = index == NAMES_INDEX ? SHT_STRTAB : SHT_PROGBITS,
		.sh_offset = offset,
		.sh_size = size,
		.sh_addralign = 1,
	};
}

static void write_head(struct dwarf_sections *sections, const char *suffix)
{
	struct elf_head head = { .file.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2,
						   ELFMAG3, ELFCLASS64,
						   ELFDATA2LSB, EV_CURRENT } };

	if (sections->is_big_endian)
		head.file.e_ident[EI_DATA] = ELFDATA2MSB;
	head.file.e_type = ET_EXEC;
	head.file.e_version = EV_CURRENT;
	head.file.e_shoff = offsetof(struct elf_head, sections);
	head.file.e_ehsize = sizeof(Elf64_Ehdr);
	head.file.e_shentsize = sizeof(Elf64_Shdr);
	head.file.e_shnum = NR_HEADERS;
	head.file.e_shstrndx = NAMES_INDEX;
	add_header(&head, NAMES_INDEX, "shstrtab", "",
		   offsetof(struct elf_head, names), sizeof(head.names));
	/* libdw refuses a file of nothing but strings, as dwz may write. */
	add_header(&head, FILLER_INDEX, "debug_frame", suffix,
		   offsetof(struct elf_head, filler), sizeof(head.filler));
	for (size_t i = 0; i < NR_DEBUG_SECTIONS; i++)
		add_header(&head, FIRST_DEBUG_INDEX + i, section_names[i],
			   suffix, sections->parts[i].offset,
			   sections->parts[i].size);
	/* A swap is its own inverse, so these give the file's order. */
	elf_record_to_host(true, sections->is_big_endian, ELF_T_EHDR,
			   &head.file, sizeof(head.file));
	elf_record_to_host(true, sections->is_big_endian, ELF_T_SHDR,
			   head.sections, sizeof(head.sections));
	memcpy(sections->bytes, &head, sizeof(head));
}

/* The caller has set the size of each part. */
static struct error *allocate(struct dwarf_sections *sections)
{
	uint64_t size = sizeof(struct elf_head);

	for (int i = 0; i < NR_DEBUG_SECTIONS; i++) {
		sections->parts[i].offset = (size_t)size;
		/* The NUL that follows ends any string that libdw lends. */
		size += (sections->parts[i].size + 8ULL) & ~7ULL;
	}
	if (!memory_limit_take(sections->budget, size))
		return error_new("it needs %llu KiB, more than %s",
				 (unsigned long long)size >> 10,
				 memory_limit_describe(sections->budget));
	sections->size = (size_t)size;
	sections->bytes = calloc(1, sections->size);
	return sections->bytes ? NULL : error_new("it does not fit in memory");
}

static struct error *start_libdw(struct dwarf_sections *sections,
				 const char *suffix)
{
	write_head(sections, suffix);
	elf_version(EV_CURRENT);
	sections->elf = elf_memory((char *)sections->bytes, sections->size);
	if (sections->elf)
		sections->dwarf =
			dwarf_begin_elf(sections->elf, DWARF_C_READ, NULL);
	return sections->dwarf ? NULL : error_new("%s", dwarf_errmsg(-1));
}

static struct error *fill(struct dwarf_sections *sections, struct elf_file *elf,
			  const char *suffix)
{
	struct stored_section sources[NR_DEBUG_SECTIONS] = { { .size = 0 } };

	for (int i = 0; i < NR_DEBUG_SECTIONS; i++) {
		const struct elf_section *section =
			find_section(elf, ".", i, suffix);

		if (!section)
			section = find_section(elf, ".z", i, suffix);
		if (section)
			TRY(stored_section_open(elf, section, &sources[i]));
		if (sources[i].size >= MAX_SECTION_SIZE)
			return error_new(".%s is over 4 GiB", section_names[i]);
		memory_limit_earn(sections->budget, sources[i].stored.size);
		sections->parts[i].size = (size_t)sources[i].size;
	}
	TRY(allocate(sections));
	for (int i = 0; i < NR_DEBUG_SECTIONS; i++) {
		unsigned char *bytes =
			sections->bytes + sections->parts[i].offset;

		if (sources[i].size)
			TRY(error_context(stored_section_read(&sources[i],
							      bytes),
					  ".%s", section_names[i]));
	}
	if (elf_file_info(elf)->type == ET_REL)
		relocate(sections, elf);
	return start_libdw(sections, suffix);
}

DEFINE_CLEANUP(struct dwarf_sections *, section_loader_free)

struct error *section_loader_from_parts(const struct ehprof_cursor *parts,
					const char *suffix,
					const struct dwarf_sections *whole,
					struct dwarf_sections **out)
{
	CLEANUP(section_loader_free_at)
	struct dwarf_sections *sections = xcalloc(1, sizeof(*sections));

	sections->budget = whole->budget;
	sections->is_big_endian = whole->is_big_endian;
	for (int i = 0; i < NR_DEBUG_SECTIONS; i++)
		sections->parts[i].size = cursor_left(&parts[i]);
	TRY(allocate(sections));
	for (int i = 0; i < NR_DEBUG_SECTIONS; i++) {
		if (sections->parts[i].size)
			memcpy(sections->bytes + sections->parts[i].offset,
			       parts[i].pos, sections->parts[i].size);
	}
	TRY(start_libdw(sections, suffix));
	*out = TAKE(sections);
	return NULL;
}

struct error *section_loader_open(struct elf_file *elf, const char *suffix,
				  struct memory_limit *budget,
				  struct dwarf_sections **out)
{
	CLEANUP(section_loader_free_at)
	struct dwarf_sections *sections = xcalloc(1, sizeof(*sections));

	sections->budget = budget;
	sections->is_big_endian = elf_file_info(elf)->is_big_endian;
	TRY(error_context(fill(sections, elf, suffix),
			  "cannot use the DWARF in %s",
			  elf_file_info(elf)->path));
	*out = TAKE(sections);
	return NULL;
}

void section_loader_free(struct dwarf_sections *sections)
{
	if (!sections)
		return;
	dwarf_end(sections->dwarf);
	elf_end(sections->elf);
	memory_limit_return(sections->budget, sections->size);
	free(sections->bytes);
	free(sections);
}

struct ehprof_cursor section_cursor(const struct dwarf_sections *sections,
				    enum debug_section section, uint64_t offset)
{
	const unsigned char *start =
		sections->bytes + sections->parts[section].offset;
	size_t size = sections->parts[section].size;

	return (struct ehprof_cursor){ .pos = start + MIN(offset, size),
				       .end = start + size,
				       .swapped = sections->is_big_endian !=
						  HOST_IS_BIG_ENDIAN };
}

bool cursor_seek(struct ehprof_cursor *cursor, const unsigned char *to)
{
	if (to < cursor->pos || to > cursor->end)
		return false;
	cursor->pos = to;
	return true;
}

const char *entry_text(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

bool section_attribute(const struct dwarf_sections *sections, Dwarf_Die *die,
		       unsigned int name, uint64_t *value)
{
	struct ehprof_cursor cursor = section_cursor(sections, DEBUG_INFO, 0);
	Dwarf_Attribute attribute;
	uint8_t offset_size;
	Dwarf_Word word;
	Dwarf_Die top;

	if (!dwarf_attr(die, name, &attribute))
		return false;
	/* libdw would look for the section, which a .dwo file may not have. */
	if (dwarf_whatform(&attribute) == DW_FORM_sec_offset) {
		if (!dwarf_diecu(die, &top, NULL, &offset_size) ||
		    !cursor_seek(&cursor, attribute.valp))
			return false;
		*value = cursor_unsigned(&cursor, offset_size);
		return !cursor.failed;
	}
	if (dwarf_formudata(&attribute, &word))
		return false;
	*value = word;
	return true;
}
#endif
