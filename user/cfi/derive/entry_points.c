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
/* What may lie between the last table and .init, and the most in .fini. */
#define MAX_VERSION_BYTES 4096
#define MAX_FINI_BYTES 128

struct entry_points {
	struct elf_file *elf;
	const struct code_reader *code;
	struct block_cache blocks;
	uint32_t code_start, code_end, got;
	struct mips_got mips_got;
	uint32_t *got_values; /* by slot, once one is asked for */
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

static uint32_t table_end(struct elf_file *elf, int64_t tag, int64_t size_tag)
{
	return elf_tables_dynamic(elf, tag) + elf_tables_dynamic(elf, size_tag);
}

/*
 * GNU ld lays out the tables, .init, the code, .fini and then the constants. If
 * DT_INIT is anywhere else, it and DT_FINI may be functions like any other.
 */
static void find_code(struct entry_points *points)
{
	struct elf_file *elf = points->elf;
	uint32_t init = elf_tables_dynamic(elf, DT_INIT);
	uint32_t fini = elf_tables_dynamic(elf, DT_FINI);
	uint32_t tables = table_end(elf, DT_JMPREL, DT_PLTRELSZ)   ?:
				  table_end(elf, DT_REL, DT_RELSZ) ?:
				  table_end(elf, DT_RELA, DT_RELASZ);

	points->code_start = tables;
	points->code_end = UINT32_MAX;
	if (elf_file_info(elf)->nr_sections)
		return;
	if (!tables)
		tables = table_end(elf, DT_STRTAB, DT_STRSZ);
	if (init >= tables && init < fini &&
	    fini < UINT32_MAX - MAX_FINI_BYTES &&
	    init - tables <= (points->code_start ? 64 : MAX_VERSION_BYTES)) {
		points->code_start = init;
		/* The PLT of MIPS, if there is one, follows the constants. */
		if (elf_file_info(elf)->isa != EHPROF_ISA_MIPS ||
		    !elf_tables_dynamic(elf, DT_JMPREL))
			points->code_end = fini + MAX_FINI_BYTES;
	}
}

struct entry_points *entry_points_new(struct elf_file *elf,
				      const struct code_reader *code)
{
	struct entry_points *points = xcalloc(1, sizeof(*points));

	points->elf = elf;
	points->blocks = (struct block_cache){ elf, BLOCKS_OF_1K };
	points->code = code;
	find_code(points);
	points->got = elf_tables_dynamic(elf, DT_PLTGOT);
	points->mips_got = mips_got_find(elf);
	return points;
}

void entry_points_free(struct entry_points *points)
{
	if (!points)
		return;
	for (int kind = 0; kind < NR_ENTRY_KINDS; kind++)
		vec_free(&points->found[kind]);
	block_cache_trim(&points->blocks);
	free(points->got_values);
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
			keep(points, ENTRY_POINTER,
			     elf_file_number(elf, &addend, sizeof(addend)));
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

static bool read_symbol(struct entry_points *points,
			const struct symbol_tables *tables, uint64_t index,
			GElf_Sym *sym)
{
	const struct elf_file_info *info = elf_file_info(points->elf);
	size_t size = elf_record_size(info->is_64bit, ELF_T_SYM);
	GElf_Sym raw;

	return block_cache_read(&points->blocks,
				tables->symbols.offset + index * size, &raw,
				size) &&
	       elf_file_decode(points->elf, ELF_T_SYM, &raw, 0, sym);
}

static bool is_no_return(struct entry_points *points,
			 const struct symbol_tables *tables, uint64_t index)
{
	char name[MAX_NAME + 1] = "";
	GElf_Sym sym;

	if (!read_symbol(points, tables, index, &sym) ||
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

/* The slot of an import holds a stub, which tells nothing of the function. */
static void read_mips_got(struct entry_points *points)
{
	const struct mips_got *got = &points->mips_got;
	size_t size = got->end - got->start;
	uint32_t *values = points->got_values = xcalloc(1, size + 1);
	struct symbol_tables tables;
	bool found =
		size &&
		elf_file_read_address(points->elf, got->start, values, size) &&
		elf_tables_symbols(points->elf, SHT_DYNSYM, &tables);

	for (uint32_t i = 0; i < size / 4; i++) {
		uint32_t slot = got->start + 4 * i;
		uint32_t symbol = mips_got_symbol(got, slot);
		GElf_Sym sym;

		values[i] =
			found && i >= MIPS_GOT_RESERVED_SLOTS ?
				elf_file_number(points->elf, &values[i], 4) :
				slot;
		if (!found || slot < got->globals)
			continue;
		if (is_no_return(points, &tables, symbol)) {
			keep(points, ENTRY_NO_RETURN, slot);
			values[i] = slot;
		} else if (!read_symbol(points, &tables, symbol, &sym) ||
			   sym.st_shndx == SHN_UNDEF) {
			values[i] = slot;
		}
	}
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
		read_mips_got(points);
	}
	block_cache_trim(&points->blocks);
	vec_sort(&points->found[kind], compare_addresses);
	points->loaded[kind] = true;
}

uint32_t entry_points_code_start(const struct entry_points *points)
{
	return points->code_start;
}

uint32_t entry_points_code_end(const struct entry_points *points)
{
	return points->code_end;
}

uint32_t entry_points_got(const struct entry_points *points)
{
	return points->got;
}

const struct mips_got *entry_points_mips_got(const struct entry_points *points)
{
	return &points->mips_got;
}

uint32_t entry_points_got_value(struct entry_points *points, uint32_t slot)
{
	if (!points->loaded[ENTRY_NO_RETURN])
		load(points, ENTRY_NO_RETURN);
	return points->got_values[(slot - points->mips_got.start) / 4];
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
