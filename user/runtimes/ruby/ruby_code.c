// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads Ruby's instruction sequences, and the names of its C methods, out of a live process. */
#include "runtimes/ruby/ruby.h"

#include <elf.h>
#include <string.h>

#include "arch/pattern.h"
#include "runtimes/line_table.h"

#define PAGE_BYTES 4096
#define HEAD_BYTES 160
#define MAX_TEXT_BYTES 1024
#define MAX_INSTRUCTIONS (256 << 10)
#define MAX_DATA_PAGES 64

/* An object starts with its flags. */
#define TYPE_MASK 0x1f
#define TYPE_STRING 5
#define TYPE_ARRAY 7
#define STRING_IS_APART (1 << 13)
#define ARRAY_IS_EMBEDDED (1 << 13)
#define METHOD_IN_C 1

/* The index that gives a position's line has 7 bits for each of these, then blocks. */
#define DIRECT_POSITIONS 54
#define DIRECT_BYTES 48
#define BLOCK_POSITIONS 512
#define BLOCK_BYTES 80
#define BLOCK_BITS_AT 16

/* The table of symbols is an array of arrays, with a name and a symbol for each. */
#define SYMBOLS_PER_ARRAY 512
#define SYMBOLS_ARRAY_AT 16
/* The ids of operators are their serial numbers, and all others are greater than this. */
#define LAST_OPERATOR 1023

struct reader {
	const struct ruby_offsets *at;
	const struct remote_memory *memory;
};

static uint64_t word_at(const struct reader *reader, uint64_t address)
{
	return remote_memory_value(reader->memory, address, RUBY_WORD);
}

/* Up to 3.1, a short string has its length in its flags. */
static bool add_string(const struct reader *reader, uint64_t address,
		       struct buf *out)
{
	uint64_t head[4], length, text = address + reader->at->string_text;

	if (!remote_memory_read(reader->memory, address, head, sizeof(head)) ||
	    (head[0] & TYPE_MASK) != TYPE_STRING)
		return false;
	length = head[2];
	if (head[0] & STRING_IS_APART)
		text = head[3];
	else if (reader->at->string_text == 2 * RUBY_WORD)
		length = head[0] >> 14 & 0x1f;
	return remote_memory_add_text(reader->memory, text,
				      (size_t)MIN(length, MAX_TEXT_BYTES), out);
}

/* 0 unless @address is an array's. */
static uint64_t item_of(const struct reader *reader, uint64_t address,
			uint64_t index)
{
	uint64_t head[5];

	if (!remote_memory_read(reader->memory, address, head, sizeof(head)) ||
	    (head[0] & TYPE_MASK) != TYPE_ARRAY)
		return 0;
	if (head[0] & ARRAY_IS_EMBEDDED)
		return index < (head[0] >> 15 & 0x7f) ?
			       word_at(reader,
				       address + (2 + index) * RUBY_WORD) :
			       0;
	return index < head[2] ? word_at(reader, head[4] + index * RUBY_WORD) :
				 0;
}

/* How many entries start at or before @position, given as many for the one before. */
static size_t rank_at(const uint8_t *index, size_t position, size_t before)
{
	size_t bit = position - DIRECT_POSITIONS;
	const uint8_t *block;

	if (position < DIRECT_POSITIONS)
		return load_u64(index + position / 9 * 8) >> position % 9 * 7 &
		       0x7f;
	block = index + DIRECT_BYTES + bit / BLOCK_POSITIONS * BLOCK_BYTES;
	return before +
	       (block[BLOCK_BITS_AT + bit % BLOCK_POSITIONS / 8] >> bit % 8 &
		1);
}

/* A frame's position is just past the instruction that it is at, or at the first. */
static void read_lines(const struct reader *reader, const uint8_t *body,
		       struct buf *out)
{
	const struct ruby_offsets *at = reader->at;
	size_t size = load_u32(body + at->body_size),
	       nr_entries = load_u32(body + at->body_nr_lines);
	uint32_t start = load_u32(body + at->body_code);
	size_t index_bytes = (MIN(size, DIRECT_POSITIONS) + 8) / 9 * 8,
	       rank = 1;
	AUTO_BUF struct buf entries = { 0 }, index = { 0 };
	struct line_row row = { 0 };

	if (size > DIRECT_POSITIONS)
		index_bytes += (size - DIRECT_POSITIONS + BLOCK_POSITIONS - 1) /
			       BLOCK_POSITIONS * BLOCK_BYTES;
	if (size > MAX_INSTRUCTIONS || !nr_entries || nr_entries > size ||
	    !remote_memory_add(reader->memory, load_u64(body + at->body_lines),
			       nr_entries * at->line_size, &entries) ||
	    (nr_entries > 1 &&
	     !remote_memory_add(reader->memory,
				load_u64(body + at->body_line_index),
				index_bytes, &index)))
		return;
	for (size_t i = 0; i < size; i++) {
		uint32_t line = 0;

		if (index.size)
			rank = rank_at((const uint8_t *)index.data, i, rank);
		if (rank - 1 < nr_entries)
			line = load_u32((const uint8_t *)entries.data +
					(rank - 1) * at->line_size);
		if (i && line == row.line)
			continue;
		row = (struct line_row){
			start + (uint32_t)(i + !!i) * RUBY_WORD, line
		};
		line_table_add(out, &row);
	}
	line_table_add(out, &(struct line_row){ start + (uint32_t)(size + 1) *
								RUBY_WORD });
}

static bool read_sequence(const struct reader *reader, uint64_t address,
			  struct interp_code *code)
{
	const struct ruby_offsets *at = reader->at;
	uint8_t body[HEAD_BYTES];
	uint64_t path;

	if (!remote_memory_read(reader->memory, address, body,
				at->body_line_index + (size_t)RUBY_WORD) ||
	    !add_string(reader, load_u64(body + at->body_label), &code->name))
		return false;
	/* A path that differs from its real one comes in an array with that. */
	path = load_u64(body + at->body_path);
	add_string(reader, item_of(reader, path, 0) ?: path, &code->file);
	code->start_line = load_u32(body + at->body_first_line) >>
			   at->first_line_shift;
	read_lines(reader, body, &code->lines);
	return true;
}

static bool add_symbol(const struct reader *reader, uint64_t symbols,
		       uint64_t id, struct buf *out)
{
	uint64_t serial = id > LAST_OPERATOR ? id >> 4 : id;
	uint64_t part = item_of(reader,
				word_at(reader, symbols + SYMBOLS_ARRAY_AT),
				serial / SYMBOLS_PER_ARRAY);

	return add_string(reader,
			  item_of(reader, part, serial % SYMBOLS_PER_ARRAY * 2),
			  out);
}

static bool is_table_of_symbols(const struct reader *reader, uint64_t address)
{
	AUTO_BUF struct buf name = { 0 };

	return add_symbol(reader, address, '+', &name) &&
	       !strcmp(buf_text(&name), "+");
}

/* It is not exported, so this searches the variables of the binary that has the @code. */
static uint64_t find_symbols(const struct reader *reader, uint64_t code)
{
	size_t size = MIN(reader->at->nr_data_pages, MAX_DATA_PAGES) *
		      (size_t)PAGE_BYTES;
	uint64_t start = code - code % PAGE_BYTES;
	AUTO_BUF struct buf data = { 0 };
	uint8_t magic[SELFMAG] = { 0 };

	for (size_t left = reader->at->first_data_page; left;
	     left--, start -= PAGE_BYTES)
		if (remote_memory_read(reader->memory, start, magic,
				       sizeof(magic)) &&
		    !memcmp(magic, ELFMAG, SELFMAG))
			break;
	start += reader->at->first_data_page * (uint64_t)PAGE_BYTES;
	if (memcmp(magic, ELFMAG, SELFMAG) != 0 ||
	    !remote_memory_add(reader->memory, start, size, &data))
		return 0;
	/* It starts with a count of some thousands, and has two pointers next. */
	for (size_t i = 0; i + (size_t)3 * RUBY_WORD <= size; i += RUBY_WORD) {
		const uint8_t *words = (const uint8_t *)data.data + i;

		if (load_u64(words) - LAST_OPERATOR < UINT32_MAX / 16 &&
		    load_u64(words + SYMBOLS_ARRAY_AT) &&
		    is_table_of_symbols(reader, start + i))
			return start + i;
	}
	return 0;
}

static bool read_method(const struct reader *reader, uint64_t definition,
			struct interp_code *code)
{
	/* The next method is mostly of the same process, or of a fork. */
	static _Thread_local uint64_t symbols;
	const struct ruby_offsets *at = reader->at;

	if ((word_at(reader, definition) & 0xf) != METHOD_IN_C)
		return false;
	if (!is_table_of_symbols(reader, symbols))
		symbols = find_symbols(
			reader,
			word_at(reader, definition + at->definition_invoker));
	return add_symbol(reader, symbols,
			  word_at(reader, definition + at->definition_id),
			  &code->name);
}

bool ruby_read_code(const struct interpreter *interpreter,
		    const struct remote_memory *memory,
		    const struct code_key *key, struct interp_code *code)
{
	const struct reader reader = { (const void *)interpreter->offsets,
				       memory };

	return key->kind == RUBY_SEQUENCE ?
		       read_sequence(&reader, key->address, code) :
		       read_method(&reader, key->address, code);
}
