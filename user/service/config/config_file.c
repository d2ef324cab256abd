// SPDX-License-Identifier: GPL-2.0-or-later
/* Reads the files that an operator writes: settings and secrets. */
#include "service/config/config_file.h"

#include <ctype.h>
#include <strings.h>

#include "util/text.h"
#include "util/file.h"

#define MAX_FILE_BYTES (256 << 10)
#define MAX_SECRET_BYTES (16 << 10)
#define SPACES " \t\r\n\f\v"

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
static char *value_of(char *value)
{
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
 * A line is blank, a comment, "[section]", or a key and a value with "=" or ":"
 * between. inih cannot read these: it holds only 200 bytes of a line, cuts at a
 * ";" inside quotes and keeps a trailing "#" comment.
 */
static struct error *read_line(char *line, const char **section,
			       config_file_fn *each, void *context)
{
	const char *ends = *line == '[' ? "]" : "=:";
	char *end = line, *value;

	if (!*line || *line == '#' || *line == ';')
		return NULL;
	while (!strchr(ends, *end) && !(strchr(SPACES, *end) && end[1] == ';'))
		end++;
	if (!*end || !strchr(ends, *end))
		return error_new(
			"expected 'key = value', or a comment that starts with '#'");
	value = value_of(end + 1);
	*end = '\0';
	if (*line == '[') {
		*section = line + 1;
		return NULL;
	}
	if (**section && strcasecmp(*section, "serve") != 0 &&
	    strcasecmp(*section, "ehprof") != 0)
		return error_new(
			"this line is under [%.49s], but the file has no sections: remove that heading, and use the names of the flags",
			*section);
	return each(context, config_file_trim(line), value);
}

struct error *config_file_read(const char *path, config_file_fn *each,
			       void *context)
{
	AUTO_BUF struct buf text = { 0 };
	const char *section = "";
	char *rest;

	TRY(read_text(path, MAX_FILE_BYTES, &text));
	rest = text.data;
	for (int number = 1; rest; number++) {
		char *line = config_file_trim(strsep(&rest, "\n"));

		/* An editor may have put its own mark before the one it found. */
		if (number == 1 && text_starts_with(line, UTF8_MARK))
			line = config_file_trim(line + strlen(UTF8_MARK));
		TRY(error_context(read_line(line, &section, each, context),
				  "%s:%d", path, number));
	}
	return NULL;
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
