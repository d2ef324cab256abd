// SPDX-License-Identifier: GPL-2.0-or-later
/* Parses perf-PID.map, whose lines are "START SIZE name" in hex. */
#include <ctype.h>
#include <string.h>

#include "runtimes/jit_names.h"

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

static void parse_line(struct jit_names *names, const char *at, const char *end)
{
	uint64_t start, size;

	if (end - at >= 3 && !memcmp(at, BYTE_ORDER_MARK, 3))
		at += 3;
	if (!take_hex(&at, end, &start) || !take_hex(&at, end, &size))
		return;
	while (end > at && is_blank(end[-1]))
		end--;
	jit_names_add(names, start, size, at, (size_t)(end - at));
}

void perf_map_parse(struct jit_names *names, struct jit_position *position,
		    const char *bytes, size_t size)
{
	const char *at = bytes, *end = bytes + size, *newline;

	/* A last line without its newline is still being written. */
	while ((newline = memchr(at, '\n', (size_t)(end - at)))) {
		if (!position->in_long_line)
			parse_line(names, at, newline);
		position->in_long_line = false;
		at = newline + 1;
	}
	if (at == bytes && size >= JIT_BLOCK_BYTES) {
		if (!position->in_long_line)
			parse_line(names, at, end);
		position->in_long_line = true;
		at = end;
	}
	position->offset += (uint64_t)(at - bytes);
}
