// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds and reads Go's pclntab through the runtime's record of its module. */
#include "elf/go_pclntab.h"

#include <stdlib.h>
#include <string.h>

#include "elf/go_module.h"

#define MAGIC_1_16 0xfffffffa
#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1

#define MAX_TEXT_BYTES 4096
#define MAX_FUNCTION_BYTES (16 << 20)
#define MAX_HEADER_BYTES 4096
#define PAGE_BYTES 8192
#define NR_PAGES 16

#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

/* The words of runtime.moduledata. A slice takes three. */
enum {
	MODULE_HEADER,
	MODULE_NAMES,
	MODULE_UNITS = 4,
	MODULE_FILES = 7,
	MODULE_VALUES = 10,
	MODULE_RECORDS = 13,
	MODULE_INDEX = 16,
	MODULE_TEXT = 22,
	MODULE_FUNCDATA_1_18 = 38,
	MODULE_FUNCDATA_1_20 = 40,
	MODULE_WORDS
};

/* runtime._func, after its entry. */
struct record {
	uint32_t name, arguments, defer_return, sp_values, file_values;
	uint32_t line_values, nr_pcdata, unit;
};

struct page {
	uint64_t start, size; /* addresses */
	uint64_t used; /* when, in changes of page */
	uint8_t bytes[PAGE_BYTES];
};

struct go_pclntab {
	struct elf_file *elf;
	uint32_t magic, nr_functions;
	unsigned int word, quantum;
	uint64_t module[MODULE_WORDS];
	struct page *pages;
	size_t latest; /* of the pages */
};

static bool fill_page(struct go_pclntab *table, uint64_t address,
		      struct page *page)
{
	const struct elf_segment *seg =
		elf_file_segment_at(table->elf, address);
	uint64_t base = address & ~(uint64_t)(PAGE_BYTES - 1), size;

	page->size = 0;
	if (!seg || address < seg->address)
		return false;
	page->start = MAX(base, seg->address);
	size = MIN(PAGE_BYTES - (page->start - base),
		   seg->file_size - (page->start - seg->address));
	if (elf_file_read_address(table->elf, page->start, page->bytes,
				  (size_t)size))
		page->size = size;
	return page->size;
}

/* A lookup goes back and forth among six tables, so any page may hold any part. */
static const struct page *page_at(struct go_pclntab *table, uint64_t address)
{
	struct page *page = &table->pages[table->latest];
	uint64_t now = page->used + 1;
	size_t chosen = 0;

	if (address - page->start < page->size)
		return page;
	for (size_t i = 0; i < NR_PAGES; i++) {
		page = &table->pages[i];
		if (address - page->start < page->size) {
			chosen = i;
			break;
		}
		if (page->used < table->pages[chosen].used)
			chosen = i;
	}
	table->latest = chosen;
	page = &table->pages[chosen];
	page->used = now;
	if (address - page->start < page->size ||
	    fill_page(table, address, page))
		return page;
	return NULL;
}

static bool read_bytes(struct go_pclntab *table, uint64_t address, void *out,
		       size_t size)
{
	if (!table->pages)
		table->pages = xcalloc(NR_PAGES, sizeof(*table->pages));
	for (uint8_t *to = out; size; size--, address++) {
		const struct page *page = page_at(table, address);

		if (!page)
			return false;
		*to++ = page->bytes[address - page->start];
	}
	return true;
}

static bool read_number(struct go_pclntab *table, uint64_t address, size_t size,
			uint64_t *value)
{
	uint8_t bytes[sizeof(*value)];

	if (!read_bytes(table, address, bytes, size))
		return false;
	*value = elf_file_number(table->elf, bytes, size);
	return true;
}

/* Fills @size bytes with 32-bit numbers. */
static bool read_words(struct go_pclntab *table, uint64_t address, void *out,
		       size_t size)
{
	return read_bytes(table, address, out, size) &&
	       elf_record_to_host(false,
				  elf_file_info(table->elf)->is_big_endian,
				  ELF_T_WORD, out, size);
}

static uint64_t word_in(const struct go_pclntab *table, const uint8_t *bytes,
			size_t index)
{
	return elf_file_number(table->elf, bytes + index * table->word,
			       table->word);
}

static bool take_module(void *context, const uint8_t *bytes)
{
	struct go_pclntab *table = context;
	uint64_t address = word_in(table, bytes, MODULE_HEADER);
	struct {
		uint32_t magic;
		uint8_t zeros[2], quantum, word;
	} header;

	/* The names follow the header, and each slice is full. */
	if (word_in(table, bytes, MODULE_NAMES) - address - 1 >=
	    MAX_HEADER_BYTES)
		return false;
	for (size_t slice = MODULE_NAMES; slice <= MODULE_INDEX; slice += 3)
		if (!word_in(table, bytes, slice + 1) ||
		    word_in(table, bytes, slice + 1) !=
			    word_in(table, bytes, slice + 2))
			return false;
	if (!read_bytes(table, address, &header, sizeof(header)) ||
	    !read_words(table, address, &header.magic, 4) ||
	    header.word != table->word || !header.quantum ||
	    (header.magic != MAGIC_1_16 && header.magic != MAGIC_1_18 &&
	     header.magic != MAGIC_1_20))
		return false;
	for (size_t i = 0; i < MODULE_WORDS; i++)
		table->module[i] = word_in(table, bytes, i);
	table->magic = header.magic;
	table->quantum = header.quantum;
	/* The index ends with the last function's end. */
	table->nr_functions = (uint32_t)table->module[MODULE_INDEX + 1] - 1;
	return true;
}

struct go_pclntab *go_pclntab_open(struct elf_file *elf)
{
	struct go_pclntab table = { .elf = elf,
				    .word = elf_file_info(elf)->word_size };
	struct go_module_search search = { .elf = elf,
					   .record_size = (size_t)MODULE_WORDS *
							  table.word,
					   .accept = take_module,
					   .context = &table };

	if (go_module_find(&search))
		return xmemdup(&table, sizeof(table));
	go_pclntab_trim(&table);
	return NULL;
}

void go_pclntab_close(struct go_pclntab *table)
{
	go_pclntab_trim(table);
	free(table);
}

void go_pclntab_trim(struct go_pclntab *table)
{
	if (table)
		free(TAKE(table->pages));
}

size_t go_pclntab_footprint(const struct go_pclntab *table)
{
	if (!table)
		return 0;
	return sizeof(*table) +
	       (table->pages ? NR_PAGES * sizeof(*table->pages) : 0);
}

/* Before 1.18 the table holds addresses, and since then 32-bit offsets. */
static size_t entry_bytes(const struct go_pclntab *table)
{
	return table->magic == MAGIC_1_16 ? table->word : 4;
}

static uint64_t index_entry(const struct go_pclntab *table, uint32_t index)
{
	return table->module[MODULE_INDEX] +
	       2 * (uint64_t)index * entry_bytes(table);
}

static bool read_start(struct go_pclntab *table, uint32_t index,
		       uint64_t *start)
{
	if (!read_number(table, index_entry(table, index), entry_bytes(table),
			 start))
		return false;
	if (table->magic != MAGIC_1_16)
		*start += table->module[MODULE_TEXT];
	return *start >> 62 == 0;
}

uint32_t go_pclntab_search(struct go_pclntab *table, uint64_t address)
{
	uint32_t low = 0, high = table->nr_functions;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;
		uint64_t end;

		if (read_start(table, middle + 1, &end) && end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static uint64_t read_inline_tree(struct go_pclntab *table, uint64_t funcdata)
{
	size_t size = entry_bytes(table);
	uint64_t tree;

	funcdata = (funcdata + size - 1) & ~(uint64_t)(size - 1);
	if (!read_number(table, funcdata + FUNCDATA_INLINE_TREE * size, size,
			 &tree))
		return 0;
	if (table->magic == MAGIC_1_16)
		return tree;
	if (tree == UINT32_MAX)
		return 0;
	return tree +
	       table->module[table->magic == MAGIC_1_18 ? MODULE_FUNCDATA_1_18 :
							  MODULE_FUNCDATA_1_20];
}

static bool read_record(struct go_pclntab *table, uint64_t at,
			struct go_function *function)
{
	struct record record;
	struct {
		uint8_t id, flags, unused, nr_funcdata;
	} tail;

	if (!read_words(table, at, &record, sizeof(record)))
		return false;
	at += sizeof(record);
	if (table->magic == MAGIC_1_20) {
		if (!read_words(table, at, &function->start_line, 4))
			return false;
		at += 4;
	}
	if (!read_bytes(table, at, &tail, sizeof(tail)))
		return false;
	at += sizeof(tail);
	function->name = record.name;
	function->unit = record.unit;
	function->sp_values = record.sp_values;
	function->file_values = record.file_values;
	function->line_values = record.line_values;
	function->flags = tail.flags;
	if (record.nr_pcdata <= PCDATA_INLINE_INDEX ||
	    tail.nr_funcdata <= FUNCDATA_INLINE_TREE)
		return true;
	function->inline_tree =
		read_inline_tree(table, at + 4ULL * record.nr_pcdata);
	return read_words(table, at + 4ULL * PCDATA_INLINE_INDEX,
			  &function->inline_values, 4);
}

bool go_pclntab_function(struct go_pclntab *table, uint32_t index,
			 struct go_function *function)
{
	size_t size = entry_bytes(table);
	uint64_t record;

	*function = (struct go_function){ 0 };
	return index < table->nr_functions &&
	       read_start(table, index, &function->start) &&
	       read_start(table, index + 1, &function->end) &&
	       function->start <= function->end &&
	       read_number(table, index_entry(table, index) + size, size,
			   &record) &&
	       read_record(table, table->module[MODULE_RECORDS] + record + size,
			   function);
}

bool go_pclntab_function_at(struct go_pclntab *table, uint64_t address,
			    struct go_function *function)
{
	/* C code that Go's own linker placed is listed, with no tables. */
	return go_pclntab_function(table, go_pclntab_search(table, address),
				   function) &&
	       address >= function->start && address < function->end &&
	       function->sp_values;
}

struct go_run go_run_begin(const struct go_function *function, uint32_t values)
{
	return (struct go_run){
		.end = function->start,
		.value = -1,
		.next = values,
		.limit = MIN(function->end,
			     function->start + MAX_FUNCTION_BYTES),
	};
}

static uint32_t take_varint(struct go_pclntab *table, uint64_t *offset)
{
	uint32_t value = 0;
	uint8_t byte = 0x80;

	for (unsigned int shift = 0; byte & 0x80 && shift < 32; shift += 7) {
		if (!read_bytes(table,
				table->module[MODULE_VALUES] + (*offset)++,
				&byte, 1))
			return 0;
		value |= (uint32_t)(byte & 0x7f) << shift;
	}
	return value;
}

/* Pairs of a step in the value, with the sign in its lowest bit, and a length. */
bool go_run_next(struct go_pclntab *table, struct go_run *run)
{
	uint32_t step, length;

	if (!run->next || run->end >= run->limit)
		return false;
	step = take_varint(table, &run->next);
	if (!step && run->start)
		return false;
	length = take_varint(table, &run->next);
	run->value = (int32_t)((uint32_t)run->value +
			       (step & 1 ? ~(step >> 1) : step >> 1));
	run->start = run->end;
	run->end =
		MIN(run->limit, run->end + (uint64_t)length * table->quantum);
	return length;
}

int32_t go_pclntab_value(struct go_pclntab *table,
			 const struct go_function *function, uint32_t values,
			 uint64_t address)
{
	struct go_run run = go_run_begin(function, values);

	while (go_run_next(table, &run))
		if (address < run.end)
			return run.value;
	return -1;
}

bool go_pclntab_inline(struct go_pclntab *table,
		       const struct go_function *function, uint32_t index,
		       struct go_inline *call)
{
	bool is_old = table->magic != MAGIC_1_20;
	size_t size = is_old ? 20 : 16;
	uint32_t words[5];

	if (!function->inline_tree ||
	    !read_words(table, function->inline_tree + (uint64_t)index * size,
			words, size))
		return false;
	call->name = words[is_old ? 3 : 1];
	call->call_site = function->start + words[is_old ? 4 : 2];
	call->start_line = is_old ? 0 : words[3];
	return call->call_site < function->end;
}

/* An offset that is not a string's start shows a layout that has changed. */
static bool read_text(struct go_pclntab *table, size_t slice, uint32_t offset,
		      struct buf *out)
{
	uint64_t at = table->module[slice] + offset;
	size_t length = 0;
	char byte = 0;

	if (offset >= table->module[slice + 1] ||
	    (offset && !read_bytes(table, at - 1, &byte, 1)) || byte)
		return false;
	while (length < MAX_TEXT_BYTES &&
	       read_bytes(table, at + length, &byte, 1) && byte) {
		buf_add_char(out, byte);
		length++;
	}
	return length;
}

bool go_pclntab_name(struct go_pclntab *table, uint32_t name, struct buf *out)
{
	return read_text(table, MODULE_NAMES, name, out);
}

bool go_pclntab_file(struct go_pclntab *table,
		     const struct go_function *function, int32_t file,
		     struct buf *out)
{
	uint64_t index = (uint64_t)function->unit + (uint32_t)file;
	uint32_t offset;

	return file >= 0 && index < table->module[MODULE_UNITS + 1] &&
	       read_words(table, table->module[MODULE_UNITS] + 4 * index,
			  &offset, 4) &&
	       read_text(table, MODULE_FILES, offset, out);
}
