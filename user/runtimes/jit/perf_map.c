// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses perf-PID.map, whose lines are "START SIZE name" in hex. */
#include <ctype.h>
#include <string.h>

#include "runtimes/jit/jit_symbols.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r';
}

static const char *skip_blanks(const char *at, const char *end)
{
	while (at < end && is_blank(*at))
		at++;
	return at;
}

/* Takes a number and the blanks around it. */
static bool take_hex(const char **text, const char *end, uint64_t *value)
{
	const char *at = skip_blanks(*text, end), *first;

	if (end - at > 2 && at[0] == '0' && (at[1] | 0x20) == 'x')
		at += 2;
	*value = 0;
	for (first = at; at < end && isxdigit((uint8_t)*at); at++) {
		if (*value >> 60)
			return false;
		*value = *value << 4 |
			 (uint64_t)(*at <= '9' ? *at - '0' :
						 (*at | 0x20) - 'a' + 10);
	}
	*text = skip_blanks(at, end);
	return at > first && *text > at;
}

static bool parse_line(struct jit_position *position, const char *at,
		       const char *end, struct jit_entry *entry)
{
	position->nr_entries++;
	if (end - at >= 3 && !memcmp(at, BYTE_ORDER_MARK, 3))
		at += 3;
	if (!take_hex(&at, end, &entry->start) ||
	    !take_hex(&at, end, &entry->size))
		return false;
	while (end > at && is_blank(end[-1]))
		end--;
	entry->name = at;
	entry->length = (size_t)(end - at);
	return true;
}

void perf_map_parse(struct jit_symbols *names, struct jit_position *position,
		    const char *bytes, size_t size)
{
	const char *at = bytes, *end = bytes + size, *newline;
	bool ends_file = position->offset + size == position->end_offset;
	struct jit_entry entry;

	/* A last line without its newline is still being written. */
	while ((newline = memchr(at, '\n', (size_t)(end - at)))) {
		if (!position->in_long_line &&
		    parse_line(position, at, newline, &entry))
			jit_symbols_add(names, &entry,
					ends_file && newline + 1 == end ?
						&position->last_time :
						&position->time);
		position->in_long_line = false;
		at = newline + 1;
	}
	if (at == bytes && size >= JIT_BLOCK_BYTES) {
		if (!position->in_long_line &&
		    parse_line(position, at, end, &entry))
			jit_symbols_add(names, &entry, &position->time);
		position->in_long_line = true;
		at = end;
	}
	position->offset += (uint64_t)(at - bytes);
}

bool perf_map_parse_older(struct jit_symbols *names,
			  struct jit_position *position, const char *bytes,
			  size_t size)
{
	bool starts_file = position->older_bytes == size;
	const char *end = bytes + size;
	struct jit_entry entry;

	while (end > bytes) {
		const char *text_end = end - (end[-1] == '\n');
		const char *newline =
			memrchr(bytes, '\n', (size_t)(text_end - bytes));
		const char *at = newline ? newline + 1 : bytes;

		if (newline || starts_file) {
			if (parse_line(position, at, text_end, &entry) &&
			    !jit_symbols_add_older(names, &entry,
						   &position->time))
				return false;
		} else if (end < bytes + size) {
			break;
		}
		/* Of a line that fills the block, the next block has more. */
		position->older_bytes -= (uint64_t)(end - at);
		end = at;
	}
	return true;
}
