// SPDX-License-Identifier: GPL-2.0-or-later
/* Handling of text that anybody may have chosen. */
#include "util/text.h"

#include <ctype.h>

size_t text_decode(const char *text, size_t size, uint32_t *character)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length;
	uint32_t value;

	if (!size)
		return 0;
	if (bytes[0] < 0x80) {
		*character = bytes[0];
		return 1;
	}
	length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
		return 0;
	value = bytes[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		value = value << 6 | (bytes[i] & 0x3f);
	}
	if (value < least[length] || value > 0x10ffff ||
	    (value >= 0xd800 && value < 0xe000))
		return 0;
	*character = value;
	return length;
}

bool text_is_utf8(const char *text, size_t size)
{
	for (size_t at = 0, length; at < size; at += length) {
		uint64_t word = 0x80;
		uint32_t character;

		/* Nearly all names are ASCII, which goes a word at a time. */
		length = sizeof(word);
		if (size - at >= length)
			memcpy(&word, text + at, sizeof(word));
		else if (size >= length)
			memcpy(&word, text + size - length, sizeof(word));
		if (word & 0x8080808080808080ULL)
			length = text_decode(text + at, size - at, &character);
		if (!length)
			return false;
	}
	return true;
}

/* C0 and C1 controls, line separators, and whatever reorders a line. */
static bool is_control(uint32_t c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) ||
	       (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* Writes a character's replacement and returns true, or leaves it be. */
typedef bool escape_fn(struct buf *out, uint32_t character);

static void add_escaped(struct buf *out, const char *text, size_t size,
			escape_fn *escape)
{
	for (size_t at = 0, length; at < size; at += length) {
		uint32_t character;

		length = text_decode(text + at, size - at, &character);
		if (!length) {
			if (!escape || !escape(out, '\\'))
				buf_add_char(out, '\\');
			buf_printf(out, "x%02x", (unsigned char)text[at]);
			length = 1;
		} else if (!escape || !escape(out, character)) {
			buf_add(out, text + at, length);
		}
	}
}

void text_add_utf8(struct buf *out, const char *text, size_t size)
{
	add_escaped(out, text, size, NULL);
}

static bool escape_control(struct buf *out, uint32_t c)
{
	if (is_control(c))
		buf_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
	return is_control(c);
}

void text_add_printable(struct buf *out, const char *text)
{
	add_escaped(out, text, strlen(text), escape_control);
}

char *text_printable(const char *text)
{
	struct buf out = { 0 };

	text_add_printable(&out, text);
	return buf_take(&out);
}

static bool escape_json(struct buf *out, uint32_t c)
{
	if (c == '"' || c == '\\')
		buf_printf(out, "\\%c", (char)c);
	else if (is_control(c) || c == '<')
		buf_printf(out, "\\u%04x", c);
	else
		return false;
	return true;
}

void text_add_json(struct buf *out, const char *text)
{
	buf_add_char(out, '"');
	add_escaped(out, text, strlen(text), escape_json);
	buf_add_char(out, '"');
}

static bool escape_html(struct buf *out, uint32_t c)
{
	if (c != '<' && c != '>' && c != '&' && c != '"' && c != '\'')
		return escape_control(out, c);
	buf_printf(out, "&#%u;", c);
	return true;
}

void text_add_html(struct buf *out, const char *text)
{
	add_escaped(out, text, strlen(text), escape_html);
}

void text_copy(char *to, size_t room, const char *text, size_t length)
{
	length = strnlen(text, MIN(length, room - 1));
	memcpy(to, text, length);
	to[length] = '\0';
}

bool text_starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && !strcmp(text + length - tail, suffix);
}

const char *text_basename(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

#define LONGEST_WORD 63

int text_typo_distance(const char *typed, const char *word)
{
	int length = (int)strnlen(word, LONGEST_WORD), row[LONGEST_WORD + 1];

	for (int i = 0; i <= length; i++)
		row[i] = i;
	for (; *typed; typed++) {
		int diagonal = row[0]++;

		for (int i = 1; i <= length; i++) {
			int swap = diagonal +
				   (tolower((unsigned char)*typed) !=
				    tolower((unsigned char)word[i - 1]));
			int gap = MIN(row[i], row[i - 1]) + 1;

			diagonal = row[i];
			row[i] = MIN(swap, gap);
		}
	}
	return row[length] <= MAX(2, length / 3) ? row[length] : -1;
}

static void add_character(struct buf *out, uint32_t c)
{
	static const uint8_t first[] = { 0, 0xc0, 0xe0, 0xf0 };
	int more = (c >= 0x80) + (c >= 0x800) + (c >= 0x10000);

	buf_add_char(out, (char)(first[more] | c >> 6 * more));
	while (more--)
		buf_add_char(out, (char)(0x80 | (c >> 6 * more & 0x3f)));
}

/*
 * iconv() cannot do this everywhere. glibc loads UTF-16 from a module, which a
 * static reader and most embedded images lack, and musl's adds 150 KiB.
 */
static void decode_utf16(struct buf *text)
{
	AUTO_BUF struct buf source = *text;
	const uint8_t *bytes = (const uint8_t *)source.data;
	size_t high = bytes[0] == 0xff;
	uint32_t lead = 0;

	*text = (struct buf){ 0 };
	for (size_t at = 0; at + 1 < source.size; at += 2) {
		uint32_t unit = (uint32_t)bytes[at + high] << 8 |
				bytes[at + !high];

		if (lead && (unit & 0xfc00) == 0xdc00)
			unit = 0x10000 + ((lead & 0x3ff) << 10) +
			       (unit & 0x3ff);
		lead = (unit & ~0x3ffU) == 0xd800 ? unit : 0;
		if (!lead)
			add_character(text, unit);
	}
}

void text_normalize(struct buf *text)
{
	size_t from = 0, to = 0;

	if (text_starts_with(buf_text(text), "\xff\xfe") ||
	    text_starts_with(buf_text(text), "\xfe\xff"))
		decode_utf16(text);
	if (text_starts_with(buf_text(text), UTF8_MARK))
		from = strlen(UTF8_MARK);
	for (; from < text->size; from++) {
		if (text->data[from] != '\r')
			text->data[to++] = text->data[from];
		else if (text->data[from + 1] != '\n')
			text->data[to++] = '\n';
	}
	buf_truncate(text, to);
}
