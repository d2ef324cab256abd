// SPDX-License-Identifier: GPL-2.0-or-later
/* Decodes tables of source positions, bytecode offsets, relocations and safepoints. */
#include "runtimes/v8/v8_tables.h"

#define MAX_ROWS (256 << 10)
#define NR_PREFIXES 4

/* A relocation's first byte has a tag, and then a distance or a mode. */
#define TAG_BITS 2
#define TAG_OF_MODE 3
#define SHORT_DISTANCE_BITS 6

/* These modes count from that of a script offset. */
enum {
	MODE_CONSTANT_POOL = -2,
	MODE_SCRIPT_OFFSET = 0,
	MODE_INLINING,
	MODE_REASON,
	MODE_NODE = 4,
	MODE_LONG_DISTANCE
};

#define SAFEPOINTS_HEADER_BYTES 16

static struct ehprof_cursor cursor_of(const struct buf *bytes)
{
	struct ehprof_cursor cur;

	cursor_init(&cur, (const uint8_t *)buf_text(bytes), bytes->size);
	return cur;
}

struct v8_position v8_position_unpack(uint64_t bits)
{
	/* Bit 0 marks a line of V8's own source. */
	if (bits & 1)
		return V8_NO_POSITION;
	return (struct v8_position){ (int32_t)(bits >> 1 & 0x3fffffff) - 1,
				     (int32_t)(bits >> 31 & 0xffff) - 1 };
}

struct v8_position v8_rows_find(const v8_rows *rows, uint32_t offset)
{
	size_t count = vec_count_while(row, rows, row->offset <= offset);

	return count ? rows->items[count - 1].position : V8_NO_POSITION;
}

static bool add_row(v8_rows *out, uint64_t offset, struct v8_position position)
{
	if (offset > INT32_MAX || out->count == MAX_ROWS ||
	    (out->count && offset < out->items[out->count - 1].offset))
		return false;
	vec_push(out, (struct v8_row){ (uint32_t)offset, position });
	return true;
}

static uint64_t read_zigzag(struct ehprof_cursor *cur)
{
	uint64_t bits = cursor_uleb(cur);

	return bits >> 1 ^ -(bits & 1);
}

bool v8_tables_positions(const struct buf *table, v8_rows *out)
{
	struct ehprof_cursor cur = cursor_of(table);
	/* The first row can be that of the function's entry, at offset -1. */
	uint64_t offset = UINT64_MAX, bits = 0;

	while (cursor_left(&cur)) {
		/* Its sign tells a statement from an expression. */
		offset += cursor_uleb(&cur) >> 1;
		bits += read_zigzag(&cur);
		if (!add_row(out, offset == UINT64_MAX ? 0 : offset,
			     v8_position_unpack(bits)))
			return false;
	}
	return !cur.failed;
}

/* The size of the bytecode at @cur, with its prefix, or 0. */
static size_t bytecode_size(const struct v8_layout *at,
			    struct ehprof_cursor cur)
{
	uint8_t first = cursor_u8(&cur);

	/* The prefixes alternate between double and quadruple operands. */
	if (first < NR_PREFIXES)
		return 1 + at->bytecode_sizes[1 + first % 2][cursor_u8(&cur)];
	return at->bytecode_sizes[0][first];
}

bool v8_tables_baseline(const struct v8_layout *at, const struct buf *table,
			const struct buf *bytecode, const v8_rows *positions,
			v8_rows *out)
{
	struct ehprof_cursor lengths = cursor_of(table);
	struct ehprof_cursor code = cursor_of(bytecode);
	uint64_t offset = cursor_uleb(&lengths); /* past the prologue */

	while (cursor_left(&lengths)) {
		size_t size = bytecode_size(at, code);
		size_t done = bytecode->size - cursor_left(&code);
		struct v8_position position =
			v8_rows_find(positions, (uint32_t)done);

		if (!size || !cursor_skip(&code, size))
			return false;
		if ((!out->count ||
		     out->items[out->count - 1].position.character !=
			     position.character) &&
		    !add_row(out, offset, position))
			return false;
		offset += cursor_uleb(&lengths);
	}
	return !lengths.failed && !cursor_left(&code);
}

bool v8_tables_exits(const struct v8_layout *at, const struct buf *relocations,
		     v8_rows *out)
{
	AUTO_BUF struct buf forward = { 0 };
	struct v8_position position = V8_NO_POSITION;
	struct ehprof_cursor cur;
	uint64_t offset = 0;

	for (size_t i = relocations->size; i; i--)
		buf_add_char(&forward, relocations->data[i - 1]);
	for (cur = cursor_of(&forward); cursor_left(&cur);) {
		uint8_t first = cursor_u8(&cur);
		int mode = (first >> TAG_BITS) - at->relocation_script_offset;
		int32_t value = 0;

		if ((first & TAG_OF_MODE) != TAG_OF_MODE) {
			offset += first >> TAG_BITS;
			continue;
		}
		if (mode == MODE_LONG_DISTANCE) {
			offset += cursor_uleb(&cur) << SHORT_DISTANCE_BITS;
			continue;
		}
		offset += cursor_u8(&cur);
		if (mode >= MODE_CONSTANT_POOL && mode <= MODE_NODE)
			value = (int32_t)cursor_unsigned(
				&cur, mode == MODE_REASON ? 1 : 4);
		if (mode == MODE_SCRIPT_OFFSET)
			position.character = value;
		if (mode != MODE_INLINING)
			continue;
		position.inlining = value;
		if (!add_row(out, offset, position))
			return false;
	}
	return !cur.failed;
}

static struct v8_position exit_at(const v8_rows *exits, uint64_t offset)
{
	size_t index = vec_count_while(row, exits, row->offset < offset);

	return index < exits->count && exits->items[index].offset == offset ?
		       exits->items[index].position :
		       V8_NO_POSITION;
}

bool v8_tables_safepoints(const struct v8_layout *at, const struct buf *table,
			  const v8_rows *exits, v8_rows *out)
{
	struct ehprof_cursor cur = cursor_of(table), header = cur;
	unsigned int format, offset_size;
	uint64_t count;

	cursor_skip(&header, (uint64_t)at->safepoints_count);
	count = cursor_unsigned(&header, 4);
	format = (unsigned int)cursor_unsigned(&header, 4);
	offset_size = format >> 4 & 7;
	cursor_skip(&cur, SAFEPOINTS_HEADER_BYTES);
	/* With bit 0, each has the number of its exit, and that one's offset plus 1. */
	for (; format & 1 && count && !cur.failed; count--) {
		uint64_t offset = cursor_unsigned(&cur, offset_size), exit;

		cursor_skip(&cur, format >> 7 & 7);
		exit = cursor_unsigned(&cur, offset_size);
		cursor_skip(&cur, 1 + (format >> 1 & 7));
		if (exit &&
		    (!add_row(out, offset - 1, exit_at(exits, exit - 1)) ||
		     !add_row(out, offset, V8_NO_POSITION)))
			return false;
	}
	return !cur.failed;
}
