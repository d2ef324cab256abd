// SPDX-License-Identifier: GPL-2.0-or-later
/* An index of one ELF symbol table. The names stay in the file until asked for. */
#include "symbols/symtab.h"

#include "util/free_memory.h"
#include "util/vec.h"

#define MAX_SYMBOLS (1U << 22)
#define MAX_KEPT_NAMES (128U << 20)
#define MAX_SYMBOL_SIZE ((1U << 28) - 1)
/* How far back to look for a symbol that encloses later ones. */
#define MAX_NESTED 256
#define MAX_ALIASES 16
#define NAME_BLOCK 256
#define MIPS_STUB_BYTES 16
#define MIN_RADIX_COUNT 24

enum rank {
	RANK_GLOBAL,
	RANK_WEAK,
	RANK_LOCAL,
	RANK_STUB, /* it jumps to the function of that name */
};

struct symbol {
	uint32_t start; /* from the table's base */
	uint32_t name;
	uint32_t size : 28; /* if unsized, the room left in its section */
	uint32_t rank : 2;
	uint32_t unsized : 1;
	uint32_t is_enclosed : 1; /* an earlier one reaches past its start */
};

struct symtab {
	struct elf_file *elf;
	struct file_range names;
	char *kept_names;
	uint64_t base;
	VEC(struct symbol) symbols; /* by start */
};

struct span {
	uint64_t start, size;
};

static bool names_code(const GElf_Sym *sym)
{
	unsigned int type = GELF_ST_TYPE(sym->st_info);

	if (!sym->st_name || sym->st_shndx == SHN_UNDEF ||
	    (sym->st_shndx >= SHN_LORESERVE && sym->st_shndx != SHN_XINDEX))
		return false;
	if (type == STT_FUNC || type == STT_GNU_IFUNC)
		return true;
	/* That leaves out local labels and ARM's mapping symbols, such as $t. */
	return type == STT_NOTYPE &&
	       (sym->st_size || GELF_ST_BIND(sym->st_info) != STB_LOCAL);
}

static enum rank rank_of(const GElf_Sym *sym)
{
	switch (GELF_ST_BIND(sym->st_info)) {
	case STB_LOCAL:
		return RANK_LOCAL;
	case STB_WEAK:
		return RANK_WEAK;
	default:
		return RANK_GLOBAL;
	}
}

/* From the start of the first code segment to the end of the last. */
static struct span code_span(const struct elf_file *elf)
{
	uint64_t start = UINT64_MAX, end = 0;

	elf_for_each_segment(segment, elf) {
		if (!elf_segment_is_code(segment))
			continue;
		start = MIN(start, segment->address);
		end = MAX(end, segment->address + segment->memory_size);
	}
	return start < end ? (struct span){ start, end - start } :
			     (struct span){ 0, 0 };
}

static void add_symbol(struct symtab *table, const GElf_Sym *sym,
		       struct span home, const uint64_t *placed)
{
	const struct elf_section *section;
	uint64_t address = elf_machine_code_address(table->elf, sym->st_value);
	uint64_t size = sym->st_size;

	section = elf_section_at(table->elf, sym->st_shndx);
	if (section) {
		if (!(section->flags & SHF_EXECINSTR))
			return;
		home.start = placed ? placed[sym->st_shndx] : section->address;
		home.size = section->size;
		if (placed)
			address += home.start;
	}
	if (address - home.start >= home.size ||
	    address - table->base > UINT32_MAX)
		return;
	if (!size)
		size = home.size - (address - home.start);
	vec_push(&table->symbols,
		 (struct symbol){ .start = (uint32_t)(address - table->base),
				  .name = sym->st_name,
				  .size = MIN(size, MAX_SYMBOL_SIZE),
				  .rank = rank_of(sym),
				  .unsized = !sym->st_size });
}

/* MIPS gives an undefined function the address of the stub that leads to it. */
static void add_stub(struct symtab *table, const GElf_Sym *sym,
		     struct span code)
{
	uint64_t offset = elf_machine_code_address(table->elf, sym->st_value) -
			  code.start;

	if (sym->st_name && sym->st_value && sym->st_shndx == SHN_UNDEF &&
	    offset < MIN(code.size, UINT32_MAX))
		vec_push(&table->symbols,
			 (struct symbol){ .start = (uint32_t)offset,
					  .name = sym->st_name,
					  .size = MIPS_STUB_BYTES,
					  .rank = RANK_STUB });
}

/* Lookups run backwards, and so meet the likeliest aliases first. */
static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	if (a->rank != b->rank)
		return COMPARE(b->rank, a->rank);
	return COMPARE(b->name, a->name);
}

static void sort_few(struct symbol *symbols, size_t count)
{
	for (size_t i = 1; i < count; i++) {
		struct symbol moved = symbols[i];
		size_t at = i;

		for (; at && compare_symbols(&symbols[at - 1], &moved) > 0;
		     at--)
			symbols[at] = symbols[at - 1];
		symbols[at] = moved;
	}
}

/*
 * A radix sort in place, on the @bits low bits of the start, in which alone these
 * symbols differ. qsort() takes ten times as long, and a copy of the table.
 */
// NOLINTNEXTLINE(misc-no-recursion): each level takes 8 of 32 bits.
static void sort_symbols(struct symbol *symbols, size_t count,
			 unsigned int bits)
{
	unsigned int shift = bits > 8 ? bits - 8 : 0;
	uint32_t next[256], end[256] = { 0 }, sum = 0;

	for (size_t i = 0; i < count; i++)
		end[(uint8_t)(symbols[i].start >> shift)]++;
	for (size_t i = 0; i < ARRAY_SIZE(end); i++) {
		next[i] = sum;
		end[i] = sum += end[i];
	}
	for (uint32_t i = 0, first = 0; first < count; first = end[i++]) {
		while (next[i] < end[i]) {
			struct symbol moved = symbols[next[i]];
			uint8_t home = (uint8_t)(moved.start >> shift);

			symbols[next[i]] = symbols[next[home]];
			symbols[next[home]++] = moved;
		}
		if (end[i] - first < MIN_RADIX_COUNT)
			sort_few(symbols + first, end[i] - first);
		else if (shift)
			sort_symbols(symbols + first, end[i] - first, shift);
		else
			qsort(symbols + first, end[i] - first, sizeof(*symbols),
			      compare_symbols);
	}
}

static void finish_table(struct symtab *table)
{
	uint32_t all_starts = 1;
	uint64_t reach = 0;

	table->symbols.capacity = table->symbols.count;
	table->symbols.items = xreallocarray(table->symbols.items,
					     table->symbols.count,
					     sizeof(struct symbol));
	vec_for_each(symbol, &table->symbols)
		all_starts |= symbol->start;
	sort_symbols(table->symbols.items, table->symbols.count,
		     32 - (unsigned int)__builtin_clz(all_starts));
	vec_for_each(symbol, &table->symbols) {
		symbol->is_enclosed = reach > symbol->start;
		if (!symbol->unsized)
			reach = MAX(reach,
				    (uint64_t)symbol->start + symbol->size);
	}
}

/* Growing may take a copy. */
uint64_t symtab_peak_bytes(struct elf_file *elf, uint32_t type)
{
	size_t symbol_size =
		elf_record_size(elf_file_info(elf)->is_64bit, ELF_T_SYM);
	struct symbol_tables tables;

	if (!elf_tables_symbols(elf, type, &tables))
		return 0;
	return MIN(tables.symbols.size / symbol_size, MAX_SYMBOLS) * 2 *
	       sizeof(struct symbol);
}

struct symtab *symtab_new(struct elf_file *elf, uint32_t type)
{
	struct span code = code_span(elf);
	AUTO_FREE uint64_t *placed = NULL;
	struct symbol_tables tables;
	struct elf_table reader;
	struct symtab *table;
	GElf_Sym sym;

	if (!elf_tables_symbols(elf, type, &tables))
		return NULL;
	if (elf_file_info(elf)->type == ET_REL)
		placed = elf_file_place_sections(elf);
	table = xcalloc(1, sizeof(*table));
	table->elf = elf;
	table->names = tables.names;
	table->base = code.start;

	elf_table_open(&reader, elf, ELF_T_SYM, tables.symbols);
	for (size_t i = 0; i < MAX_SYMBOLS && elf_table_next(&reader, &sym);
	     i++) {
		if (names_code(&sym))
			add_symbol(table, &sym, code, placed);
		else if (elf_file_info(elf)->isa == EHPROF_ISA_MIPS)
			add_stub(table, &sym, code);
	}
	if (!table->symbols.count) {
		symtab_free(table);
		return NULL;
	}
	finish_table(table);
	return table;
}

void symtab_free(struct symtab *table)
{
	if (!table)
		return;
	vec_free(&table->symbols);
	free(table->kept_names);
	free(table);
}

bool symtab_keep_names(struct symtab *table)
{
	AUTO_FREE char *names = NULL;

	if (table->names.size > MAX_KEPT_NAMES ||
	    !free_memory_spares(table->names.size))
		return false;
	names = xcalloc(table->names.size + 1, 1);
	if (!elf_file_read(table->elf, table->names.offset, names,
			   table->names.size))
		return false;
	table->kept_names = TAKE(names);
	table->elf = NULL;
	return true;
}

size_t symtab_footprint(const struct symtab *table)
{
	if (!table)
		return 0;
	return sizeof(*table) + table->symbols.count * sizeof(struct symbol) +
	       (table->kept_names ? table->names.size : 0);
}

/* Returns whether the name goes on past these bytes. */
static bool add_name_part(struct buf *name, const char *bytes, size_t size)
{
	size_t length = strnlen(bytes, size);
	const char *version = memchr(bytes, '@', length);

	if (version)
		length = (size_t)(version - bytes);
	buf_add(name, bytes, length);
	return length == size;
}

bool symtab_read_name(struct elf_file *elf, struct file_range names,
		      uint32_t at, struct buf *name)
{
	char block[NAME_BLOCK];

	buf_truncate(name, 0);
	for (uint64_t next = at;
	     next < names.size && name->size < SYMBOL_MAX_NAME;
	     next += sizeof(block)) {
		size_t size = MIN(sizeof(block), names.size - next);

		if (!elf_file_read(elf, names.offset + next, block, size))
			return false;
		if (!add_name_part(name, block, size))
			break;
	}
	return name->size > 0;
}

static bool read_name(const struct symtab *table, const struct symbol *symbol,
		      struct buf *name)
{
	if (!table->kept_names)
		return symtab_read_name(table->elf, table->names, symbol->name,
					name);
	buf_truncate(name, 0);
	if (symbol->name < table->names.size)
		add_name_part(name, table->kept_names + symbol->name,
			      MIN(SYMBOL_MAX_NAME,
				  table->names.size - symbol->name));
	return name->size > 0;
}

/* The name that a programmer would call: malloc, not __libc_malloc. */
static bool is_plainer(const struct buf *name, enum rank rank,
		       const struct buf *best, enum rank best_rank)
{
	size_t underscores = strspn(name->data, "_");
	size_t best_underscores = strspn(best->data, "_");

	if (underscores != best_underscores)
		return underscores < best_underscores;
	if ((rank == RANK_LOCAL) != (best_rank == RANK_LOCAL))
		return rank != RANK_LOCAL;
	if (name->size != best->size)
		return name->size < best->size;
	return strcmp(name->data, best->data) < 0;
}

/* Chooses among the symbols of one kind that start where number @last does. */
static bool choose_alias(const struct symtab *table, size_t last,
			 uint64_t offset, struct buf *best)
{
	const struct symbol *model = &table->symbols.items[last];
	AUTO_BUF struct buf name = { 0 };
	enum rank best_rank = RANK_LOCAL;

	buf_truncate(best, 0);
	for (size_t back = 0; back <= last && back < MAX_ALIASES; back++) {
		const struct symbol *symbol = model - back;

		if (symbol->start != model->start)
			break;
		if (symbol->unsized != model->unsized ||
		    offset - symbol->start >= symbol->size ||
		    !read_name(table, symbol, &name))
			continue;
		/* The MIPS linker puts this on whatever comes first in .text. */
		if (!strcmp(name.data, "_ftext"))
			continue;
		if (best->size &&
		    !is_plainer(&name, symbol->rank, best, best_rank))
			continue;
		buf_truncate(best, 0);
		buf_add(best, name.data, name.size);
		best_rank = symbol->rank;
	}
	if (best->size && best_rank == RANK_STUB)
		buf_add_text(best, STUB_SUFFIX);
	return best->size > 0;
}

/* How many symbols start at or before @address. */
static size_t count_up_to(const struct symtab *table, uint64_t address)
{
	if (address < table->base)
		return 0;
	return vec_count_while(symbol, &table->symbols,
			       symbol->start <= address - table->base);
}

bool symtab_find(const struct symtab *table, uint64_t address, struct buf *name)
{
	size_t count = table ? count_up_to(table, address) : 0;

	for (size_t back = 1; back <= count && back <= MAX_NESTED; back++) {
		const struct symbol *symbol =
			&table->symbols.items[count - back];
		uint64_t offset = address - table->base;

		if (!symbol->unsized && offset - symbol->start < symbol->size)
			return choose_alias(table, count - back, offset, name);
		if (!symbol->is_enclosed)
			break;
	}
	return false;
}

bool symtab_find_unsized(const struct symtab *table, uint64_t address,
			 struct buf *name, uint64_t *start)
{
	size_t count = table ? count_up_to(table, address) : 0;
	const struct symbol *last;

	if (!count)
		return false;
	last = &table->symbols.items[count - 1];
	/* An alias that has a size says where they all end. */
	for (size_t back = 0; back < count && back < MAX_ALIASES; back++) {
		if ((last - back)->start == last->start &&
		    !(last - back)->unsized)
			return false;
	}
	*start = table->base + last->start;
	return choose_alias(table, count - 1, address - table->base, name);
}
