// SPDX-License-Identifier: GPL-2.0-or-later
/* Takes lines, words and numbers from a piece of text. */
#include "formats/text_span.h"

#include "util/text.h"

struct span span_of(const char *text)
{
	return (struct span){ text, text + strlen(text) };
}

static struct span skip_blanks(struct span span)
{
	while (span.at < span.end && span_is_blank(*span.at))
		span.at++;
	return span;
}

struct span span_trim(struct span span)
{
	span = skip_blanks(span);
	while (span.at < span.end && span_is_blank(span.end[-1]))
		span.end--;
	return span;
}

bool span_equals(struct span one, struct span other)
{
	size_t size = span_length(one);

	return size == span_length(other) &&
	       (!size || !memcmp(one.at, other.at, size));
}

bool span_is(struct span span, const char *text)
{
	return span_equals(span, span_of(text));
}

bool span_starts_with(struct span span, const char *prefix)
{
	size_t size = strlen(prefix);

	return span_length(span) >= size && !memcmp(span.at, prefix, size);
}

bool span_ends_with(struct span span, const char *suffix)
{
	size_t size = strlen(suffix);

	return span_length(span) >= size &&
	       !memcmp(span.end - size, suffix, size);
}

bool span_has(struct span span, const char *part)
{
	return span_length(span) &&
	       memmem(span.at, span_length(span), part, strlen(part));
}

struct span span_basename(struct span path)
{
	struct span name = { path.end, path.end };

	while (name.at > path.at && name.at[-1] != '/')
		name.at--;
	return name;
}

struct span span_take_line(struct span *rest)
{
	struct span line = { rest->at, rest->at };

	while (line.end < rest->end && *line.end != '\n' && *line.end != '\r')
		line.end++;
	rest->at = line.end;
	if (rest->at < rest->end && *rest->at == '\r')
		rest->at++;
	if (rest->at < rest->end && *rest->at == '\n')
		rest->at++;
	/* Files that were joined have a byte order mark where each began. */
	if (span_starts_with(line, UTF8_MARK))
		line.at += strlen(UTF8_MARK);
	return line;
}

struct span span_take_word(struct span *rest)
{
	struct span word = skip_blanks(*rest);

	word.end = word.at;
	while (word.end < rest->end && !span_is_blank(*word.end))
		word.end++;
	rest->at = word.end;
	return word;
}

bool span_take(struct span *rest, const char *prefix)
{
	struct span text = skip_blanks(*rest);

	if (!span_starts_with(text, prefix))
		return false;
	rest->at = text.at + strlen(prefix);
	return true;
}

static unsigned int digit_value(char byte)
{
	if (byte >= '0' && byte <= '9')
		return (unsigned int)(byte - '0');
	byte |= 'a' - 'A';
	return byte >= 'a' && byte <= 'f' ? (unsigned int)(byte - 'a') + 10 :
					    UINT8_MAX;
}

static bool take_digits(struct span *rest, const char *first, unsigned int base,
			uint64_t *number)
{
	const uint64_t most = base == 16 ? UINT64_MAX / 16 : UINT64_MAX / 10;
	const char *at = first;
	uint64_t value = 0;

	for (; at < rest->end && digit_value(*at) < base; at++) {
		if (value > most ||
		    value * base > UINT64_MAX - digit_value(*at))
			return false;
		value = value * base + digit_value(*at);
	}
	if (at == first)
		return false;
	rest->at = at;
	*number = value;
	return true;
}

bool span_take_decimal(struct span *rest, uint64_t *number)
{
	return take_digits(rest, skip_blanks(*rest).at, 10, number);
}

bool span_take_hex(struct span *rest, uint64_t *number)
{
	struct span digits = skip_blanks(*rest);

	span_take(&digits, "0x");
	return take_digits(rest, digits.at, 16, number);
}

struct span span_take_last_word(struct span *rest)
{
	struct span word = *rest;

	while (word.end > word.at && span_is_blank(word.end[-1]))
		word.end--;
	word.at = word.end;
	while (word.at > rest->at && !span_is_blank(word.at[-1]))
		word.at--;
	rest->end = word.at;
	return word;
}

bool span_take_suffix(struct span *rest, const char *suffix)
{
	if (!span_ends_with(*rest, suffix))
		return false;
	rest->end -= strlen(suffix);
	return true;
}

bool span_take_parenthesis(struct span *rest, struct span *inside)
{
	const char *at = rest->end;
	size_t depth = 0;

	if (!span_ends_with(*rest, ")"))
		return false;
	do {
		at--;
		depth += *at == ')';
		depth -= *at == '(';
	} while (depth && at > rest->at);
	if (depth || at == rest->at || !span_is_blank(at[-1]))
		return false;
	*inside = (struct span){ at + 1, rest->end - 1 };
	rest->end = at - 1;
	return true;
}
