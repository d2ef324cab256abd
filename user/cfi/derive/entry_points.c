// SPDX-License-Identifier: GPL-2.0-or-later
/* Learns from symbols and relocations, with or without section headers. */
#include "cfi/derive/entry_points.h"

#include <fnmatch.h>

#include "elf/block_cache.h"
#include "elf/elf_tables.h"
#include "util/text.h"
#include "util/vec.h"

#define MAX_RECORDS (1u << 20)
#define MAX_IMPORTS (1u << 15)
#define MAX_KEPT (1u << 17)
#define MAX_NAME 64

struct entry_points {
	struct elf_file *elf;
	const struct code_reader *code;
	struct block_cache blocks;
	uint32_t code_start;
	bool loaded[NR_ENTRY_KINDS];
	VEC(uint32_t) found[NR_ENTRY_KINDS];
};

static const char *const never_return[] = {
	"abort",
	"exit",
	"_[eE]xit",
	"quick_exit",
	"*longjmp",
	"__longjmp_chk",
	"err",
	"errx",
	"verr",
	"verrx",
	"pthread_exit",
	"thrd_exit",
	"__pthread_unwind_next",
	"__assert*",
	"__*chk_fail",
	"__fortify_fail",
	"__libc_fatal",
	"__libc_start_main",
	"__uClibc_main",
	"_Unwind_Resume",
	"__cxa_throw",
	"__cxa_throw_bad_array_new_length",
	"__cxa_rethrow",
	"__cxa_bad_*",
	"__cxa_call_unexpected",
	"__cxa_end_cleanup",
	"_ZSt*__throw_*",
	"_ZSt9terminatev",
	"_ZSt17rethrow_exception*",
	"_ZSt21__glibcxx_assert_fail*",
};

struct entry_points *entry_points_new(struct elf_file *elf,
				      const struct code_reader *code)
{
	struct entry_points *points = xcalloc(1, sizeof(*points));

	points->elf = elf;
	points->blocks = (struct block_cache){ elf, BLOCKS_OF_1K };
	points->code = code;
	points->code_start = elf_tables_dynamic(elf, DT_JMPREL) +
			     elf_tables_dynamic(elf, DT_PLTRELSZ);
	return points;
}

void entry_points_free(struct entry_points *points)
{
	if (!points)
		return;
	for (int kind = 0; kind < NR_ENTRY_KINDS; kind++)
		vec_free(&points->found[kind]);
	free(points);
}

static void keep(struct entry_points *points, enum entry_kind kind,
		 uint32_t address)
{
	uint32_t start, end;

	if (kind != ENTRY_NO_RETURN &&
	    (!code_reader_next_run(points->code, address, &start, &end) ||
	     start > address))
		return;
	if (points->found[kind].count < MAX_KEPT)
		vec_push(&points->found[kind], address);
}

static void read_symbols(struct entry_points *points, enum entry_kind kind,
			 uint32_t section_type)
{
	struct symbol_tables tables;
	struct elf_table table;
	GElf_Sym sym;

	if (!elf_tables_symbols(points->elf, section_type, &tables))
		return;
	elf_table_open(&table, points->elf, ELF_T_SYM, tables.symbols);
	for (size_t i = 0; i < MAX_RECORDS && elf_table_next(&table, &sym); i++)
		if (sym.st_shndx != SHN_UNDEF &&
		    (GELF_ST_TYPE(sym.st_info) == STT_FUNC ||
		     GELF_ST_TYPE(sym.st_info) == STT_GNU_IFUNC))
			keep(points, kind, sym.st_value);
}

static void read_pointers(struct entry_points *points)
{
	struct elf_file *elf = points->elf;
	struct elf_table table;
	uint64_t offset;
	uint32_t addend;
	GElf_Rela rela;

	elf_table_open(&table, elf, ELF_T_RELA,
		       elf_tables_data_relocations(elf));
	for (size_t i = 0; i < MAX_RECORDS && elf_table_next(&table, &rela);
	     i++) {
		if (GELF_R_SYM(rela.r_info))
			continue;
		if (table.type == ELF_T_RELA)
			keep(points, ENTRY_POINTER, rela.r_addend);
		else if (elf_file_offset_of(elf, rela.r_offset, &offset) &&
			 block_cache_read(&points->blocks, offset, &addend,
					  sizeof(addend)))
			keep(points, ENTRY_POINTER, addend);
	}
	/* In .symtab the cold part of a function can have a symbol of its own. */
	read_symbols(points, ENTRY_POINTER, SHT_SYMTAB);
}

/* A large library has thousands of imports, and fnmatch() is slow to say no. */
static bool name_matches(const char *pattern, const char *name)
{
	if (*pattern == '*')
		return text_ends_with(name, pattern + 1);
	for (; *pattern && *pattern == *name; pattern++)
		name++;
	if (*pattern == '*' || *pattern == '[')
		return !fnmatch(pattern, name, 0);
	return *pattern == *name;
}

static bool is_no_return(struct entry_points *points,
			 const struct symbol_tables *tables, uint64_t index)
{
	const struct elf_file_info *info = elf_file_info(points->elf);
	size_t size = elf_record_size(info->is_64bit, ELF_T_SYM);
	char name[MAX_NAME + 1] = "";
	GElf_Sym raw, sym;

	if (!block_cache_read(&points->blocks,
			      tables->symbols.offset + index * size, &raw,
			      size) ||
	    !elf_file_decode(points->elf, ELF_T_SYM, &raw, 0, &sym) ||
	    !block_cache_read(&points->blocks,
			      tables->names.offset + sym.st_name, name,
			      MAX_NAME))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(never_return); i++)
		if (name_matches(never_return[i], name))
			return true;
	return false;
}

static void read_imports(struct entry_points *points, struct file_range range)
{
	unsigned int left = MAX_IMPORTS;
	struct symbol_tables tables;
	struct elf_table table;
	GElf_Rela rela;

	if (!elf_tables_symbols(points->elf, SHT_DYNSYM, &tables))
		return;
	elf_table_open(&table, points->elf, ELF_T_RELA, range);
	for (size_t i = 0;
	     i < MAX_RECORDS && left && elf_table_next(&table, &rela); i++)
		if (GELF_R_SYM(rela.r_info) && left-- &&
		    is_no_return(points, &tables, GELF_R_SYM(rela.r_info)))
			keep(points, ENTRY_NO_RETURN, rela.r_offset);
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void load(struct entry_points *points, enum entry_kind kind)
{
	struct elf_file *elf = points->elf;

	if (kind == ENTRY_FUNCTION) {
		read_symbols(points, kind, SHT_DYNSYM);
		keep(points, kind, elf_tables_dynamic(elf, DT_INIT));
		keep(points, kind, elf_tables_dynamic(elf, DT_FINI));
	} else if (kind == ENTRY_POINTER) {
		read_pointers(points);
	} else {
		read_imports(points, elf_tables_dynamic_range(elf, DT_JMPREL,
							      DT_PLTRELSZ));
		read_imports(points, elf_tables_data_relocations(elf));
	}
	block_cache_trim(&points->blocks);
	vec_sort(&points->found[kind], compare_addresses);
	points->loaded[kind] = true;
}

uint32_t entry_points_code_start(const struct entry_points *points)
{
	return points->code_start;
}

bool entry_points_next(struct entry_points *points, enum entry_kind kind,
		       uint32_t address, uint32_t *found)
{
	size_t at;

	if (!points->loaded[kind])
		load(points, kind);
	at = vec_count_while(each, &points->found[kind], *each < address);
	if (at == points->found[kind].count)
		return false;
	*found = points->found[kind].items[at];
	return true;
}
