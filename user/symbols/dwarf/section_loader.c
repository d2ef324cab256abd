// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The DWARF sections of one file, unpacked into a small ELF image in memory.
 * Given the file itself, libdw would map it, unpack every section without a
 * bound, and open whatever paths it names. The image names no other file.
 */
#if WITH_DWARF
#include "symbols/dwarf/section_loader.h"

#include <dwarf.h>
#include <stdio.h>

#include "elf/compressed.h"
#include "elf/elf_tables.h"
#include "util/vec.h"

#define NAME_SIZE 32
#define MAX_SECTION_SIZE (1ULL << 32)
#define MAX_MODULE_SYMBOLS (1U << 22)

static const char *const section_names[NR_IMAGE_SECTIONS] = {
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

/* The image's sections are the null one, these two, and then those above. */
enum {
	NAMES_INDEX = 1,
	FILLER_INDEX,
	FIRST_DEBUG_INDEX
};
#define NR_HEADERS (FIRST_DEBUG_INDEX + NR_IMAGE_SECTIONS)

struct image_head {
	Elf64_Ehdr file;
	Elf64_Shdr sections[NR_HEADERS];
	char names[NR_HEADERS][NAME_SIZE];
	uint64_t filler;
};

static const struct elf_section *find_section(const struct elf_file *obj,
					      const char *prefix,
					      enum image_section which,
					      const char *suffix)
{
	const struct elf_file_info *info = elf_file_info(obj);
	char name[NAME_SIZE];

	snprintf(name, sizeof(name), "%s%s%s", prefix, section_names[which],
		 suffix);
	/* Those in groups hold types, and no code. */
	for (size_t i = 0; i < info->nr_sections; i++) {
		const struct elf_section *section = &info->sections[i];

		if (section->type != SHT_NOBITS &&
		    !(section->flags & SHF_GROUP) &&
		    !strcmp(section->name, name))
			return section;
	}
	return NULL;
}

/* How many bytes a relocation of @type sets to an address, or 0. */
static size_t absolute_size(enum ehprof_isa isa, uint32_t type)
{
	switch (isa) {
	case EHPROF_ISA_X86_64:
		return type == R_X86_64_64 ? 8 : 4 * (type == R_X86_64_32);
	case EHPROF_ISA_ARM64:
		return type == R_AARCH64_ABS64 ? 8 :
						 4 * (type == R_AARCH64_ABS32);
	case EHPROF_ISA_X86_32:
		return type == R_386_32 ? 4 : 0;
	case EHPROF_ISA_ARM:
		return type == R_ARM_ABS32 ? 4 : 0;
	default:
		return 0;
	}
}

struct symbol_values {
	VEC(uint64_t) of;
};

static void relocate_section(struct image *image, struct elf_file *obj,
			     enum image_section which,
			     const struct symbol_values *values)
{
	const struct elf_file_info *info = elf_file_info(obj);
	const struct elf_section *table = find_section(
		obj, info->is_64bit ? ".rela." : ".rel.", which, "");
	unsigned char *bytes = image->bytes + image->sections[which].offset;
	size_t room = image->sections[which].size;
	struct relocation relocation;
	struct table_reader reader;

	if (!table)
		return;
	layout_read_relocations(&reader, obj,
				(struct file_range){ table->file_offset,
						     table->size },
				info->is_64bit);
	while (layout_next_relocation(&reader, &relocation)) {
		size_t size = absolute_size(info->isa, relocation.type);
		uint64_t value = (uint64_t)relocation.addend;

		if (!size || size > room || relocation.offset > room - size ||
		    relocation.symbol >= values->of.count)
			continue;
		if (!info->is_64bit)
			memcpy(&value, bytes + relocation.offset, size);
		value += values->of.items[relocation.symbol];
		memcpy(bytes + relocation.offset, &value, size);
	}
}

/* A kernel module is linked only as it is loaded. */
static void relocate(struct image *image, struct elf_file *obj)
{
	AUTO_FREE uint64_t *placed = elf_file_place_sections(obj);
	struct symbol_values values = { 0 };
	struct symbol_tables tables;
	struct table_reader reader;
	Elf64_Sym sym;

	if (!layout_symbol_tables(obj, SHT_SYMTAB, &tables))
		return;
	layout_read_symbols(&reader, obj, tables.symbols);
	while (values.of.count < MAX_MODULE_SYMBOLS &&
	       layout_next_symbol(&reader, &sym)) {
		if (elf_section_at(obj, sym.st_shndx))
			sym.st_value += placed[sym.st_shndx];
		vec_push(&values.of, sym.st_value);
	}
	for (int i = 0; i < NR_IMAGE_SECTIONS; i++)
		relocate_section(image, obj, i, &values);
	vec_free(&values.of);
}

static void add_header(struct image_head *head, size_t index, const char *name,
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

static void write_head(struct image *image, const char *suffix)
{
	struct image_head head = { .file = {
					   .e_ident = { ELFMAG0, ELFMAG1,
							ELFMAG2, ELFMAG3,
							ELFCLASS64, ELFDATA2LSB,
							EV_CURRENT },
					   .e_type = ET_EXEC,
					   .e_version = EV_CURRENT,
					   .e_shoff = offsetof(
						   struct image_head, sections),
					   .e_ehsize = sizeof(Elf64_Ehdr),
					   .e_shentsize = sizeof(Elf64_Shdr),
					   .e_shnum = NR_HEADERS,
					   .e_shstrndx = NAMES_INDEX,
				   } };

	add_header(&head, NAMES_INDEX, "shstrtab", "",
		   offsetof(struct image_head, names), sizeof(head.names));
	/* libdw refuses a file of nothing but strings, as dwz may write. */
	add_header(&head, FILLER_INDEX, "debug_frame", suffix,
		   offsetof(struct image_head, filler), sizeof(head.filler));
	for (size_t i = 0; i < NR_IMAGE_SECTIONS; i++)
		add_header(&head, FIRST_DEBUG_INDEX + i, section_names[i],
			   suffix, image->sections[i].offset,
			   image->sections[i].size);
	memcpy(image->bytes, &head, sizeof(head));
}

/* The sections' sizes are set. */
static struct error *allocate(struct image *image)
{
	uint64_t size = sizeof(struct image_head);

	for (int i = 0; i < NR_IMAGE_SECTIONS; i++) {
		image->sections[i].offset = (size_t)size;
		/* The NUL that follows ends any string that libdw lends. */
		size += (image->sections[i].size + 8ULL) & ~7ULL;
	}
	if (!budget_take(image->budget, size))
		return error_new("it needs %llu KiB, more than %s",
				 (unsigned long long)size >> 10,
				 budget_describe_limit(image->budget));
	image->size = (size_t)size;
	image->bytes = calloc(1, image->size);
	return image->bytes ? NULL : error_new("it does not fit in memory");
}

static struct error *start_libdw(struct image *image, const char *suffix)
{
	write_head(image, suffix);
	elf_version(EV_CURRENT);
	image->elf = elf_memory((char *)image->bytes, image->size);
	if (image->elf)
		image->dwarf = dwarf_begin_elf(image->elf, DWARF_C_READ, NULL);
	return image->dwarf ? NULL : error_new("%s", dwarf_errmsg(-1));
}

static struct error *fill(struct image *image, struct elf_file *obj,
			  const char *suffix)
{
	struct stored_section sources[NR_IMAGE_SECTIONS];

	memset(sources, 0, sizeof(sources));
	for (int i = 0; i < NR_IMAGE_SECTIONS; i++) {
		const struct elf_section *section =
			find_section(obj, ".", i, suffix);

		if (!section)
			section = find_section(obj, ".z", i, suffix);
		if (section)
			TRY(stored_section_open(obj, section, &sources[i]));
		if (sources[i].size >= MAX_SECTION_SIZE)
			return error_new(".%s is over 4 GiB", section_names[i]);
		budget_earn(image->budget, sources[i].stored.size);
		image->sections[i].size = (size_t)sources[i].size;
	}
	TRY(allocate(image));
	for (int i = 0; i < NR_IMAGE_SECTIONS; i++) {
		unsigned char *bytes = image->bytes + image->sections[i].offset;

		if (sources[i].size)
			TRY(error_context(stored_section_read(&sources[i],
							      bytes),
					  ".%s", section_names[i]));
	}
	if (elf_file_info(obj)->type == ET_REL)
		relocate(image, obj);
	return start_libdw(image, suffix);
}

static struct error *copy_parts(struct image *image, const struct cursor *parts,
				const char *suffix)
{
	for (int i = 0; i < NR_IMAGE_SECTIONS; i++)
		image->sections[i].size = (size_t)(parts[i].end - parts[i].at);
	TRY(allocate(image));
	for (int i = 0; i < NR_IMAGE_SECTIONS; i++) {
		if (image->sections[i].size)
			memcpy(image->bytes + image->sections[i].offset,
			       parts[i].at, image->sections[i].size);
	}
	return start_libdw(image, suffix);
}

struct error *image_from_parts(const struct cursor parts[NR_IMAGE_SECTIONS],
			       const char *suffix, struct budget *budget,
			       struct image **out)
{
	struct image *image = xcalloc(1, sizeof(*image));
	struct error *err;

	image->budget = budget;
	err = copy_parts(image, parts, suffix);
	if (err)
		image_free(image);
	else
		*out = image;
	return err;
}

struct error *image_new(struct elf_file *obj, const char *suffix,
			struct budget *budget, struct image **out)
{
	struct image *image = xcalloc(1, sizeof(*image));
	struct error *err;

	image->budget = budget;
	err = fill(image, obj, suffix);
	if (err)
		image_free(image);
	else
		*out = image;
	return error_context(err, "cannot use the DWARF in %s",
			     elf_file_info(obj)->path);
}

void image_free(struct image *image)
{
	if (!image)
		return;
	dwarf_end(image->dwarf);
	elf_end(image->elf);
	budget_return(image->budget, image->size);
	free(image->bytes);
	free(image);
}

struct cursor image_cursor(const struct image *image,
			   enum image_section section, uint64_t offset)
{
	const unsigned char *start =
		image->bytes + image->sections[section].offset;
	size_t size = image->sections[section].size;

	return (struct cursor){ start + MIN(offset, size), start + size };
}

bool cursor_seek(struct cursor *cursor, const unsigned char *to)
{
	if (to < cursor->at || to > cursor->end)
		return false;
	cursor->at = to;
	return true;
}

uint64_t cursor_fixed(struct cursor *cursor, size_t size)
{
	uint64_t value = 0;

	if (size > sizeof(value) || size > (size_t)(cursor->end - cursor->at))
		cursor->failed = true;
	if (cursor->failed)
		return 0;
	memcpy(&value, cursor->at, size);
	cursor->at += size;
	return value;
}

uint64_t cursor_uleb(struct cursor *cursor)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint64_t byte = cursor_fixed(cursor, 1);

		value |= (byte & 0x7f) << shift;
		if (!(byte & 0x80))
			return cursor->failed ? 0 : value;
	}
	cursor->failed = true;
	return 0;
}

const char *entry_text(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

bool image_attribute(const struct image *image, Dwarf_Die *die,
		     unsigned int name, uint64_t *value)
{
	struct cursor cursor = image_cursor(image, DEBUG_INFO, 0);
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
		*value = cursor_fixed(&cursor, offset_size);
		return !cursor.failed;
	}
	if (dwarf_formudata(&attribute, &word))
		return false;
	*value = word;
	return true;
}
#endif
