// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads CPython's code objects out of a live process, and their line tables. */
#include "runtimes/python/python.h"

#include <string.h>

#include "elf/byte_order.h"

#define MAX_CHARACTERS 1024
#define MAX_LINE_TABLE (256 << 10)
/* Room for the fixed part of any object that is read. */
#define HEAD_BYTES 144

struct reader {
	const struct python_offsets *layout;
	size_t word;
	const struct remote_memory *memory;
};

/* An object starts with its count of references, its type and its length. */
enum {
	WORD_REFERENCES,
	WORD_TYPE,
	WORD_LENGTH,
	WORD_TYPE_NAME,
	WORD_CONTENTS
};

/* CPython has bit-fields here too, so their order is the machine's. */
struct string_state {
	unsigned int interned : 2, width : 3, follows_head : 1, is_ascii : 1;
};

static uint64_t number_in(const uint8_t *head, size_t offset, size_t size)
{
	return load_number(head + offset, size, HOST_IS_BIG_ENDIAN);
}

static uint64_t word_in(const struct reader *reader, const uint8_t *head,
			size_t index)
{
	return number_in(head, index * reader->word, reader->word);
}

static bool read_head(const struct reader *reader, uint64_t address,
		      const char *type, uint8_t *head, size_t size)
{
	uint64_t word = reader->word, name;
	char text[8];

	return remote_memory_read(reader->memory, address, head, size) &&
	       remote_memory_number(reader->memory,
				    word_in(reader, head, WORD_TYPE) +
					    WORD_TYPE_NAME * word,
				    (size_t)word, &name) &&
	       remote_memory_read(reader->memory, name, text,
				  strlen(type) + 1) &&
	       !memcmp(text, type, strlen(type) + 1);
}

static void add_character(struct buf *out, uint32_t character)
{
	static const uint8_t lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more =
		(character > 0x7f) + (character > 0x7ff) + (character > 0xffff);

	/* This stands for a byte of a file's name that was not UTF-8. */
	if (character >= 0xdc80 && character <= 0xdcff)
		more = 0;
	buf_add_char(out, (char)(lead[more] | character >> 6 * more));
	while (more--)
		buf_add_char(out,
			     (char)(0x80 | (character >> 6 * more & 0x3f)));
}

/* Python 2 calls them strings. Beyond @most, only the start is read if @may_cut. */
static bool read_bytes(const struct reader *reader, uint64_t address,
		       size_t most, bool may_cut, struct buf *out)
{
	size_t head_size = reader->layout->bytes_text, size;
	uint8_t head[HEAD_BYTES];

	if (!read_head(reader, address,
		       reader->layout->ascii_size ? "bytes" : "str", head,
		       head_size) ||
	    (!may_cut && word_in(reader, head, WORD_LENGTH) > most))
		return false;
	size = (size_t)MIN(word_in(reader, head, WORD_LENGTH), most);
	return remote_memory_add(reader->memory, address + head_size, size,
				 out);
}

static bool read_string(const struct reader *reader, uint64_t address,
			struct buf *out)
{
	const struct python_offsets *layout = reader->layout;
	uint8_t head[HEAD_BYTES], text[4 * MAX_CHARACTERS];
	struct string_state state;
	size_t length, width;

	if (!layout->ascii_size)
		return read_bytes(reader, address, MAX_CHARACTERS, true, out);
	if (!read_head(reader, address, "str", head, layout->ascii_size))
		return false;
	length =
		(size_t)MIN(word_in(reader, head, WORD_LENGTH), MAX_CHARACTERS);
	memcpy(&state, head + (size_t)WORD_CONTENTS * reader->word,
	       sizeof(state));
	width = state.width;
	address += state.is_ascii ? layout->ascii_size : layout->compact_size;
	if (!state.follows_head || (width != 1 && width != 2 && width != 4) ||
	    !remote_memory_read(reader->memory, address, text, length * width))
		return false;
	for (size_t i = 0; i < length; i++)
		add_character(out, (uint32_t)number_in(text, i * width, width));
	return true;
}

/* The allocators keep a pointer, or 0, where a freed object had its count. */
static bool is_alive(uint64_t references)
{
	const uint64_t many = 1 << 20;

	return references - 1 < many ||
	       references - (999999999 - many) < 2 * many || /* static */
	       references == UINT32_MAX || references == UINT32_MAX >> 2 ||
	       /* From 3.14, a static one has flags above its count. */
	       (references >> 48 && (uint32_t)references == 3u << 30) ||
	       references == 7u << 28;
}

bool python_read_code(const struct interpreter *interpreter,
		      const struct remote_memory *memory,
		      const struct code_key *key, struct interp_code *code)
{
	const struct python_offsets *layout =
		(const void *)interpreter->offsets;
	const struct reader reader = { layout, interpreter->word, memory };
	uint8_t head[HEAD_BYTES];
	size_t word = reader.word;

	if (!read_head(&reader, key->address, "code", head,
		       layout->code_lines + word))
		return false;
	code->start_line =
		(uint32_t)number_in(head, layout->code_first_line, 4);
	/* Of a freed one's parts, the fingerprint vouches only for the name. */
	if (!is_alive(word_in(&reader, head, WORD_REFERENCES)))
		return read_string(&reader,
				   number_in(head, layout->code_name, word),
				   &code->name) &&
		       code->name.size;
	if (!read_string(&reader,
			 number_in(head,
				   layout->code_qualified_name ?:
					   layout->code_name,
				   word),
			 &code->name))
		return false;
	read_string(&reader, number_in(head, layout->code_file, word),
		    &code->file);
	read_bytes(&reader, number_in(head, layout->code_lines, word),
		   MAX_LINE_TABLE, false, &code->lines);
	/* 3.13 puts a frame of its own under a constructor's. */
	code->hidden = !strcmp(buf_text(&code->name), "__init__") &&
		       !strcmp(buf_text(&code->file), "__init__");
	return code->name.size;
}

/* Up to 3.9: pairs of steps to where a line starts, and to its number. */
static uint32_t line_by_starts(struct ehprof_cursor *table, uint32_t line,
			       uint32_t offset, bool has_signs)
{
	for (uint32_t at = 0; cursor_left(table) >= 2;) {
		at += cursor_u8(table);
		if (at > offset)
			break;
		line += has_signs ? (uint32_t)cursor_signed(table, 1) :
				    cursor_u8(table);
	}
	return line;
}

/* 3.10: pairs of a range's length and the step to its line. */
static uint32_t line_by_ranges(struct ehprof_cursor *table, uint32_t line,
			       uint32_t offset)
{
	for (uint32_t end = 0; cursor_left(table) >= 2;) {
		uint32_t step;
		bool has_line;

		end += cursor_u8(table);
		step = (uint32_t)cursor_signed(table, 1);
		has_line = step != (uint32_t)-128;
		line += has_line ? step : 0;
		if (end > offset)
			return has_line ? line : 0;
	}
	return 0;
}

/* Six bits a byte, and the sign in the lowest. */
static uint32_t take_step(struct ehprof_cursor *table)
{
	uint32_t value = 0, byte = 0x40;

	for (unsigned int shift = 0; byte & 0x40 && shift < 32; shift += 6) {
		byte = cursor_u8(table);
		value |= (byte & 0x3f) << shift;
	}
	return value & 1 ? 0 - (value >> 1) : value >> 1;
}

/* From 3.11: entries whose first byte alone has its top bit set. */
static uint32_t line_by_locations(struct ehprof_cursor *table, uint32_t line,
				  uint32_t offset)
{
	enum {
		SAME_LINE = 10,
		NO_COLUMNS = 13,
		LONG_FORM,
		NO_LOCATION
	};

	for (uint32_t end = 0; cursor_left(table);) {
		uint32_t first = cursor_u8(table), form = first >> 3 & 15;

		if (!(first & 0x80))
			continue;
		if (form == NO_COLUMNS || form == LONG_FORM)
			line += take_step(table);
		else if (form > SAME_LINE && form < NO_COLUMNS)
			line += form - SAME_LINE;
		end += 2 * ((first & 7) + 1);
		if (end > offset)
			return form == NO_LOCATION ? 0 : line;
	}
	return 0;
}

uint32_t python_line_at(const struct interpreter *interpreter,
			const struct interp_code *code, uint64_t address,
			uint32_t position)
{
	const struct python_offsets *layout =
		(const void *)interpreter->offsets;
	struct ehprof_cursor table;

	if (!code->lines.data)
		return 0;
	cursor_init(&table, (const uint8_t *)code->lines.data,
		    code->lines.size);
	if (interpreter->version >= PYTHON_VERSION(3, 11))
		position -= (uint32_t)address + layout->code_instructions;
	/* A frame that has not started stands one instruction before the first. */
	if (position >= (uint32_t)-2)
		return code->start_line;
	if (interpreter->version >= PYTHON_VERSION(3, 11))
		return line_by_locations(&table, code->start_line, position);
	if (interpreter->version == PYTHON_VERSION(3, 10))
		return line_by_ranges(&table, code->start_line, 2 * position);
	return line_by_starts(&table, code->start_line, position,
			      interpreter->version >= PYTHON_VERSION(3, 6));
}
