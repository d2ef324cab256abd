// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the files that an operator writes: settings and secrets. */
#include "service/config/config_file.h"

#include <ctype.h>
#include <ini.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "util/text.h"
#include "util/file.h"

#define MAX_FILE_BYTES (256 << 10)
#define MAX_SECRET_BYTES (16 << 10)
/* All that inih takes for an indent. */
#define SPACES " \t\r\n\f\v"

struct parser {
	char *rest, *line; /* @line is the last that inih was given */
	int number;
	config_file_fn *each;
	void *context;
	struct error *err;
};

char *config_file_trim(char *text)
{
	size_t length;

	text += strspn(text, SPACES);
	length = strlen(text);
	while (length && strchr(SPACES, text[length - 1]))
		length--;
	text[length] = '\0';
	return text;
}

static bool is_quote(char byte)
{
	return byte == '"' || byte == '\'';
}

char *config_file_unquote(char *text)
{
	size_t length;

	text = config_file_trim(text);
	length = strlen(text);
	if (length < 2 || !is_quote(*text) || text[length - 1] != *text)
		return text;
	text[length - 1] = '\0';
	return text + 1;
}

/* A comment starts at a "#" or ";" that follows a space, outside quotes. */
static char *value_of(char *line)
{
	char *value = line + strcspn(line, "=:") + 1;

	for (char *at = value; *at; at++) {
		char *closing = is_quote(*at) ? strchr(at + 1, *at) : NULL;

		if (closing && strchr(" \t=:", at[-1])) {
			at = closing;
		} else if (strchr("#;", *at) &&
			   isblank((unsigned char)at[-1])) {
			*at = '\0';
			break;
		}
	}
	return config_file_unquote(value);
}

/* Text pasted from a web page has no-break spaces where it shows spaces. */
static void plain_spaces(struct buf *text)
{
	size_t to = 0;

	for (size_t from = 0; from < text->size; from++) {
		bool no_break = !strncmp(text->data + from, "\xc2\xa0", 2);

		text->data[to++] = (char)(no_break ? ' ' : text->data[from]);
		from += no_break;
	}
	buf_truncate(text, to);
}

static struct error *read_text(const char *path, size_t limit, struct buf *text)
{
	TRY(file_read(path, limit, text));
	text_normalize(text);
	plain_spaces(text);
	if (strlen(buf_text(text)) != text->size)
		return error_new("%s is not a text file", path);
	return NULL;
}

/*
 * inih sorts each line into a comment, a section, a key or a mistake, but cannot
 * give the value: it holds only 200 bytes of a line, cuts at a ";" inside quotes
 * and keeps a trailing "#" comment. Only Debian's build lets a program change
 * that. So it gets the start of each line, without the indent that it would take
 * for a continuation, and value_of() takes the value from the full line.
 */
static char *next_line(char *room, int size, void *context)
{
	struct parser *parser = context;

	if (!parser->rest || parser->err)
		return NULL;
	parser->line = config_file_trim(strsep(&parser->rest, "\n"));
	parser->number++;
	snprintf(room, (size_t)size, "%.*s\n", size - 3, parser->line);
	return room;
}

static int on_key(void *context, const char *section, const char *key,
		  const char *start_of_value)
{
	struct parser *parser = context;

	if (*section && strcasecmp(section, "serve") != 0 &&
	    strcasecmp(section, "ehprof") != 0)
		parser->err = error_new(
			"this line is under [%s], but the file has no sections: remove that heading, and use the names of the flags",
			section);
	else
		parser->err = parser->each(parser->context, key,
					   value_of(parser->line));
	return !parser->err;
}

struct error *config_file_read(const char *path, config_file_fn *each,
			       void *context)
{
	struct parser parser = { .each = each, .context = context };
	AUTO_BUF struct buf text = { 0 };
	int line;

	TRY(read_text(path, MAX_FILE_BYTES, &text));
	parser.rest = text.data;
	line = ini_parse_stream(next_line, &parser, on_key, &parser);
	if (!line)
		return NULL;
	if (!parser.err || line < parser.number) {
		error_free(parser.err);
		parser.err = error_new(
			"expected 'key = value', or a comment that starts with '#'");
	}
	return error_context(parser.err, "%s:%d", path, line);
}

struct error *config_file_read_secret(const char *path, char **secret)
{
	AUTO_BUF struct buf text = { 0 };
	const char *line;

	TRY(read_text(path, MAX_SECRET_BYTES, &text));
	line = text.size ? config_file_trim(text.data) : "";
	if (!*line)
		return error_new("%s is empty", path);
	for (const char *byte = line; *byte; byte++)
		if (iscntrl((unsigned char)*byte))
			return error_new(
				"%s must hold the secret alone, on one line",
				path);
	*secret = xstrdup(line);
	return NULL;
}
