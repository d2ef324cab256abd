// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads symbols and relocations, with or without section headers. */
#include "cfi/derive/entry_points.h"

#include <fnmatch.h>

#include "util/text.h"
#include "util/vec.h"

#define MAX_ENTRIES (1u << 20)
#define MAX_IMPORTS (1u << 15)
#define MAX_KEPT (1u << 17)
#define MAX_DYNAMIC_TAGS 512
#define MAX_NAME 64

/* A place in the file that is read in small steps, mostly forward. */
struct stream {
	uint64_t start;
	size_t size;
	uint8_t bytes[1024];
};

struct table {
	uint64_t file_offset, count;
	size_t entry_size;
};

struct symbol {
	uint64_t name, value;
	bool is_function;
};

struct landmarks {
	struct elf_file *obj;
	const struct code *code;
	size_t word; /* in bytes */
	uint64_t tags[DT_NUM];
	struct stream entries, symbols, other;
	bool loaded[NR_LANDMARKS];
	VEC(uint32_t) found[NR_LANDMARKS];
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

static const uint8_t *stream_at(struct landmarks *marks, struct stream *stream,
				uint64_t file_offset, size_t size)
{
	uint64_t file_size = elf_file_info(marks->obj)->size;

	if (file_offset >= file_size || size > file_size - file_offset)
		return NULL;
	if (file_offset < stream->start ||
	    file_offset + size > stream->start + stream->size) {
		stream->start = file_offset;
		stream->size =
			MIN(sizeof(stream->bytes), file_size - file_offset);
		if (!elf_file_read(marks->obj, file_offset, stream->bytes,
				   stream->size)) {
			stream->size = 0;
			return NULL;
		}
	}
	return stream->bytes + (file_offset - stream->start);
}

/* Little-endian; 0 if it cannot be read. */
static uint64_t number_at(struct landmarks *marks, struct stream *stream,
			  uint64_t file_offset, size_t size)
{
	const uint8_t *bytes = stream_at(marks, stream, file_offset, size);
	uint64_t value = 0;

	while (bytes && size)
		value = value << 8 | bytes[--size];
	return value;
}

static uint64_t word_of(struct landmarks *marks, const struct table *table,
			uint64_t entry, size_t word)
{
	return number_at(marks, &marks->entries,
			 table->file_offset + entry * table->entry_size +
				 word * marks->word,
			 marks->word);
}

static struct table make_table(const struct landmarks *marks,
			       uint64_t file_offset, uint64_t size,
			       size_t entry_size)
{
	size = MIN(size, elf_file_info(marks->obj)->size);
	return (struct table){ file_offset, MIN(size / entry_size, MAX_ENTRIES),
			       entry_size };
}

static struct table dynamic_table(const struct landmarks *marks, int tag,
				  uint64_t size, size_t entry_size)
{
	uint64_t file_offset = 0;

	if (!marks->tags[tag] ||
	    !elf_file_offset_of(marks->obj, marks->tags[tag], &file_offset))
		size = 0;
	return make_table(marks, file_offset, size, entry_size);
}

static void read_tags(struct landmarks *marks,
		      const struct elf_segment *segment)
{
	struct table table = make_table(marks, segment->file_offset,
					segment->file_size, 2 * marks->word);

	for (uint64_t i = 0; i < MIN(table.count, MAX_DYNAMIC_TAGS); i++) {
		uint64_t tag = word_of(marks, &table, i, 0);

		if (tag == DT_NULL)
			break;
		if (tag < DT_NUM)
			marks->tags[tag] = word_of(marks, &table, i, 1);
	}
}

struct landmarks *landmarks_new(struct elf_file *obj, const struct code *code)
{
	const struct elf_file_info *info = elf_file_info(obj);
	struct landmarks *marks = xcalloc(1, sizeof(*marks));

	marks->obj = obj;
	marks->code = code;
	marks->word = info->is_64bit ? 8 : 4;
	for (size_t i = 0; i < info->nr_segments; i++) {
		if (info->segments[i].type == PT_DYNAMIC) {
			read_tags(marks, &info->segments[i]);
			break;
		}
	}
	return marks;
}

void landmarks_free(struct landmarks *marks)
{
	if (!marks)
		return;
	for (int kind = 0; kind < NR_LANDMARKS; kind++)
		vec_free(&marks->found[kind]);
	free(marks);
}

static void keep(struct landmarks *marks, enum landmark kind, uint32_t address)
{
	uint32_t start, end;

	if (kind != LANDMARK_NO_RETURN &&
	    (!code_next_run(marks->code, address, &start, &end) ||
	     start > address))
		return;
	if (marks->found[kind].count < MAX_KEPT)
		vec_push(&marks->found[kind], address);
}

static size_t symbol_size(const struct landmarks *marks)
{
	return marks->word == 8 ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
}

static struct symbol read_symbol(struct landmarks *marks,
				 const struct table *table, uint64_t index)
{
	uint64_t at = table->file_offset + index * table->entry_size;
	struct stream *stream = &marks->symbols;
	bool wide = marks->word == 8;
	struct symbol symbol = { .name = number_at(marks, stream, at, 4) };
	uint32_t info = number_at(marks, stream, at + (wide ? 4 : 12), 4);

	symbol.value = number_at(marks, stream, at + marks->word, marks->word);
	symbol.is_function = info >> 16 != SHN_UNDEF &&
			     (GELF_ST_TYPE(info) == STT_FUNC ||
			      GELF_ST_TYPE(info) == STT_GNU_IFUNC);
	return symbol;
}

static void read_symbols(struct landmarks *marks, enum landmark kind,
			 struct table table)
{
	for (uint64_t i = 0; i < table.count; i++) {
		struct symbol symbol = read_symbol(marks, &table, i);

		if (symbol.is_function)
			keep(marks, kind, symbol.value);
	}
}

static void read_functions(struct landmarks *marks)
{
	const struct elf_section *section = elf_section(marks->obj, ".dynsym");
	const uint64_t *tags = marks->tags;
	uint64_t size = section ? section->size : 0, hash;

	/* No tag gives the size, but GNU ld puts the names right after. */
	if (!size && tags[DT_HASH] &&
	    elf_file_offset_of(marks->obj, tags[DT_HASH], &hash))
		size = number_at(marks, &marks->other, hash + 4, 4) *
		       symbol_size(marks);
	else if (!size && tags[DT_STRTAB] > tags[DT_SYMTAB])
		size = tags[DT_STRTAB] - tags[DT_SYMTAB];
	read_symbols(marks, LANDMARK_FUNCTION,
		     dynamic_table(marks, DT_SYMTAB, size, symbol_size(marks)));
	keep(marks, LANDMARK_FUNCTION, tags[DT_INIT]);
	keep(marks, LANDMARK_FUNCTION, tags[DT_FINI]);
}

/* These three architectures have addends exactly when they are 64 bits wide. */
static struct table relocations(const struct landmarks *marks, bool of_plt)
{
	bool wide = marks->word == 8;
	size_t each = (wide ? 3 : 2) * marks->word;

	if (of_plt)
		return dynamic_table(marks, DT_JMPREL, marks->tags[DT_PLTRELSZ],
				     each);
	return dynamic_table(marks, wide ? DT_RELA : DT_REL,
			     marks->tags[wide ? DT_RELASZ : DT_RELSZ], each);
}

static uint64_t symbol_of(struct landmarks *marks, const struct table *table,
			  uint64_t entry)
{
	return word_of(marks, table, entry, 1) >> (marks->word == 8 ? 32 : 8);
}

static void read_pointers(struct landmarks *marks)
{
	const struct elf_section *symtab = elf_section(marks->obj, ".symtab");
	struct table table = relocations(marks, false);
	uint64_t place;

	for (uint64_t i = 0; i < table.count; i++) {
		if (symbol_of(marks, &table, i))
			continue;
		if (marks->word == 8)
			keep(marks, LANDMARK_POINTER,
			     word_of(marks, &table, i, 2));
		else if (elf_file_offset_of(marks->obj,
					    word_of(marks, &table, i, 0),
					    &place))
			keep(marks, LANDMARK_POINTER,
			     number_at(marks, &marks->other, place, 4));
	}
	/* Here the cold part of a function can have a symbol of its own. */
	if (symtab && symtab->type == SHT_SYMTAB)
		read_symbols(marks, LANDMARK_POINTER,
			     make_table(marks, symtab->file_offset,
					symtab->size, symbol_size(marks)));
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

static bool names_no_return(struct landmarks *marks, uint64_t file_offset)
{
	const uint8_t *bytes =
		stream_at(marks, &marks->other, file_offset, MAX_NAME);
	char name[MAX_NAME + 1] = "";

	if (bytes)
		memcpy(name, bytes, MAX_NAME);
	for (size_t i = 0; i < ARRAY_SIZE(never_return); i++) {
		if (name_matches(never_return[i], name))
			return true;
	}
	return false;
}

static void read_imports(struct landmarks *marks, struct table table)
{
	struct table symbols =
		dynamic_table(marks, DT_SYMTAB, UINT64_MAX, symbol_size(marks));
	struct table names = dynamic_table(marks, DT_STRTAB, 1, 1);
	unsigned int left = MAX_IMPORTS;

	for (uint64_t i = 0; i < table.count && left && names.count; i++) {
		uint64_t index = symbol_of(marks, &table, i);

		if (index && index < symbols.count && left-- &&
		    names_no_return(
			    marks,
			    names.file_offset +
				    read_symbol(marks, &symbols, index).name))
			keep(marks, LANDMARK_NO_RETURN,
			     word_of(marks, &table, i, 0));
	}
}

static int compare_addresses(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void load(struct landmarks *marks, enum landmark kind)
{
	if (kind == LANDMARK_FUNCTION) {
		read_functions(marks);
	} else if (kind == LANDMARK_POINTER) {
		read_pointers(marks);
	} else {
		read_imports(marks, relocations(marks, true));
		read_imports(marks, relocations(marks, false));
	}
	vec_sort(&marks->found[kind], compare_addresses);
	marks->loaded[kind] = true;
}

uint32_t landmarks_code_start(const struct landmarks *marks)
{
	return marks->tags[DT_JMPREL] + marks->tags[DT_PLTRELSZ];
}

bool landmarks_next(struct landmarks *marks, enum landmark kind,
		    uint32_t address, uint32_t *found)
{
	size_t low = 0, high;

	if (!marks->loaded[kind])
		load(marks, kind);
	high = marks->found[kind].count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (marks->found[kind].items[middle] < address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == marks->found[kind].count)
		return false;
	*found = marks->found[kind].items[low];
	return true;
}
