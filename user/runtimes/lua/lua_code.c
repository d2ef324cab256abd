// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads a Lua function's prototype out of a live process: its lines, and whom it calls. */
#include "runtimes/lua/lua.h"

#include <string.h>

#include "elf/byte_order.h"
#include "runtimes/line_table.h"
#include "util/text.h"

#define MAX_INSTRUCTIONS (64 << 10)
#define MAX_LOCALS 4096
#define MAX_NAME_BYTES 128
#define MAX_FILE_BYTES 1024
/* Beyond this, a function's further calls get no names. */
#define MAX_NAMES 2048
#define HEAD_BYTES 128
#define TAG_STRING 4
#define TAG_PROTO 9
#define LINE_IS_MARKED 0x80

struct reader {
	const struct interpreter *lua;
	const struct lua_offsets *at;
	const struct remote_memory *memory;
	uint8_t proto[HEAD_BYTES];
	struct buf locals, lines, marks;
	size_t nr_names;
};

static uint64_t pointer_in(const struct reader *reader, const void *bytes,
			   size_t offset)
{
	return load_number((const uint8_t *)bytes + offset, reader->lua->word,
			   HOST_IS_BIG_ENDIAN);
}

static uint32_t int_in(const void *bytes, size_t offset)
{
	uint32_t value;

	memcpy(&value, (const uint8_t *)bytes + offset, sizeof(value));
	return value;
}

/* One of the prototype's arrays. It is left empty if it is too long. */
static void read_array(const struct reader *reader, size_t pointer,
		       size_t count, size_t item_size, size_t most,
		       struct buf *out)
{
	size_t length = int_in(reader->proto, count);

	if (length && length <= most)
		remote_memory_add(reader->memory,
				  pointer_in(reader, reader->proto, pointer),
				  length * item_size, out);
}

static bool read_item(const struct reader *reader, size_t pointer, size_t count,
		      size_t item_size, uint32_t index, uint8_t *out)
{
	return index < int_in(reader->proto, count) &&
	       remote_memory_read(reader->memory,
				  pointer_in(reader, reader->proto, pointer) +
					  (uint64_t)index * item_size,
				  out, item_size);
}

/* Appends up to @most bytes, and none from the first NUL on. */
static void add_string(const struct reader *reader, uint64_t address,
		       size_t most, struct buf *out)
{
	size_t word = reader->lua->word;
	uint8_t head[HEAD_BYTES];
	uint64_t length;

	if (!remote_memory_read(reader->memory, address, head,
				reader->at->string_text) ||
	    (head[word] & 0xf) != TAG_STRING)
		return;
	length = pointer_in(reader, head, reader->at->string_length);
	if (reader->lua->version >= 3 && head[word] == TAG_STRING)
		length = head[word + 3];
	remote_memory_add_text(reader->memory,
			       address + reader->at->string_text,
			       (size_t)MIN(length, most), out);
}

static void add_name(struct reader *reader, const void *pointer,
		     struct buf *out)
{
	if (reader->nr_names++ < MAX_NAMES)
		add_string(reader, pointer_in(reader, pointer, 0),
			   MAX_NAME_BYTES, out);
}

static void add_constant(void *context, uint32_t index, struct buf *out)
{
	struct reader *reader = context;
	const struct lua_offsets *at = reader->at;
	size_t tag_at = MIN(at->value_size - 4u, 8);
	uint8_t value[16];

	/* The tag also tells a build whose values have another size. */
	if (read_item(reader, at->proto_constants, at->proto_nr_constants,
		      at->value_size, index, value) &&
	    ((reader->lua->version == 4 ? value[tag_at] :
					  int_in(value, tag_at)) &
	     0xf) == TAG_STRING)
		add_name(reader, value, out);
}

static void add_upvalue(void *context, uint32_t index, struct buf *out)
{
	struct reader *reader = context;
	const struct lua_offsets *at = reader->at;
	uint8_t upvalue[16];

	if (read_item(reader, at->proto_upvalues, at->proto_nr_upvalues,
		      at->upvalue_size, index, upvalue))
		add_name(reader, upvalue, out);
}

/* Each has a name, and the range of instructions in which it takes the next register. */
static void add_local(void *context, uint32_t reg, size_t pc, struct buf *out)
{
	struct reader *reader = context;
	size_t word = reader->lua->word;

	for (size_t at = 0; at < reader->locals.size; at += word + 8) {
		const char *local = reader->locals.data + at;

		if (int_in(local, word) > pc)
			return;
		if (pc < int_in(local, word + 4) && !reg--) {
			add_name(reader, local, out);
			return;
		}
	}
}

/* To be called for each @pc in turn. 5.4 has steps, and a list of the larger ones. */
static uint32_t line_at(const struct reader *reader, size_t pc, uint32_t last,
			size_t *mark)
{
	const struct buf *lines = &reader->lines;
	uint8_t step;

	if (reader->lua->version < 4)
		return 4 * pc < lines->size ? int_in(lines->data, 4 * pc) : 0;
	if (pc >= lines->size)
		return 0;
	step = (uint8_t)lines->data[pc];
	if (step != LINE_IS_MARKED)
		return last + (uint32_t)(int8_t)step;
	*mark += 8;
	return *mark <= reader->marks.size ?
		       int_in(reader->marks.data, *mark - 4) :
		       0;
}

/* A call's position is just past its instruction, so each row starts there. */
static void add_rows(struct reader *reader, struct lua_bytecode *function,
		     struct interp_code *code)
{
	struct line_row row = { (uint32_t)pointer_in(reader, reader->proto,
						     reader->at->proto_code),
				code->start_line };
	AUTO_BUF struct buf text = { 0 };
	bool had_text = false;
	size_t mark = 0;

	lua_names_prepare(function);
	line_table_add(&code->lines, &row);
	for (size_t pc = 0; pc < function->count; pc++) {
		uint32_t last = row.line;

		buf_truncate(&text, 0);
		lua_names_callee(function, pc, &text);
		row = (struct line_row){ row.position + 4,
					 line_at(reader, pc, last, &mark),
					 text.data };
		if (text.size || had_text || row.line != last)
			line_table_add(&code->lines, &row);
		had_text = text.size;
	}
	line_table_add(&code->lines, &(struct line_row){ row.position + 4 });
	buf_shrink(&code->lines);
	free(function->sources);
}

static void read_lines(struct reader *reader, struct interp_code *code)
{
	const struct lua_offsets *at = reader->at;
	unsigned int version = reader->lua->version;
	AUTO_BUF struct buf instructions = { 0 };
	struct lua_bytecode function = { .version = version,
					 .constant = add_constant,
					 .upvalue = add_upvalue,
					 .local = add_local,
					 .context = reader };

	read_array(reader, at->proto_code, at->proto_nr_code, 4,
		   MAX_INSTRUCTIONS, &instructions);
	read_array(reader, at->proto_lines, at->proto_nr_lines,
		   version == 4 ? 1 : 4, MAX_INSTRUCTIONS, &reader->lines);
	read_array(reader, at->proto_locals, at->proto_nr_locals,
		   reader->lua->word + 8u, MAX_LOCALS, &reader->locals);
	if (version == 4)
		read_array(reader, at->proto_marks, at->proto_nr_marks, 8,
			   MAX_INSTRUCTIONS, &reader->marks);
	function.code = (void *)instructions.data;
	function.count = instructions.size / 4;
	if (function.count)
		add_rows(reader, &function, code);
	buf_free(&reader->locals);
	buf_free(&reader->lines);
	buf_free(&reader->marks);
}

/* A chunk that has no name is known by its text, which is not for a profile. */
static void read_file(const struct reader *reader, struct buf *out)
{
	AUTO_BUF struct buf source = { 0 };

	add_string(reader,
		   pointer_in(reader, reader->proto, reader->at->proto_source),
		   MAX_FILE_BYTES, &source);
	if (!source.size)
		buf_add_char(out, '?');
	else if (*source.data == '@' || *source.data == '=')
		buf_add_text(out, source.data + 1);
	else
		buf_add_text(out, "[string]");
}

bool lua_read_code(const struct interpreter *interpreter,
		   const struct remote_memory *memory,
		   const struct code_key *key, struct interp_code *code)
{
	struct reader reader = { interpreter,
				 (const void *)interpreter->offsets, memory };
	const struct lua_offsets *at = reader.at;
	size_t size = MAX(at->proto_source + interpreter->word,
			  at->proto_first_line + 4);

	/* 5.4 has one more type before it, and so has OpenWrt's 5.1 with its integers. */
	if (!remote_memory_read(memory, key->address, reader.proto, size) ||
	    (uint8_t)(reader.proto[interpreter->word] - TAG_PROTO) > 1)
		return false;
	code->start_line = int_in(reader.proto, at->proto_first_line);
	read_file(&reader, &code->file);
	if (code->start_line)
		buf_printf(&code->name, "<%s:%u>",
			   text_basename(buf_text(&code->file)),
			   code->start_line);
	else
		buf_add_text(&code->name, "main chunk");
	read_lines(&reader, code);
	return true;
}
