/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A piece of a text that is being parsed. It need not end with a NUL. */
#ifndef EHPROF_FORMATS_TEXT_SPAN_H
#define EHPROF_FORMATS_TEXT_SPAN_H

#include "util/memory.h"

struct span {
	const char *at, *end;
};

static inline size_t span_length(struct span span)
{
	return (size_t)(span.end - span.at);
}

static inline bool span_is_blank(char byte)
{
	return byte == ' ' || byte == '\t';
}

struct span span_of(const char *text);
struct span span_trim(struct span span);
bool span_equals(struct span one, struct span other);
bool span_is(struct span span, const char *text);
bool span_starts_with(struct span span, const char *prefix);
bool span_ends_with(struct span span, const char *suffix);
bool span_has(struct span span, const char *part);
/* What follows the last slash. */
struct span span_basename(struct span path);

/* Takes a line that ends in LF, CR or both, and gives it without that. */
struct span span_take_line(struct span *rest);
/* Each of these skips blanks first. Those that fail leave @rest as it was. */
struct span span_take_word(struct span *rest);
bool span_take(struct span *rest, const char *prefix);
/* Fails if there is no digit, or the number needs over 64 bits. */
bool span_take_decimal(struct span *rest, uint64_t *number);
/* Likewise. "0x" may stand in front. */
bool span_take_hex(struct span *rest, uint64_t *number);

/* Each takes from the other end. */
struct span span_take_last_word(struct span *rest);
bool span_take_suffix(struct span *rest, const char *suffix);
/* Takes " (INSIDE)", in which parentheses may nest. */
bool span_take_parenthesis(struct span *rest, struct span *inside);

#endif
