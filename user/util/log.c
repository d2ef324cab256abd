// SPDX-License-Identifier: GPL-2.0-or-later
/* The service's log: a line of logfmt on stderr for each event. */
#include "util/log.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

const char *log_number(char text[LOG_TEXT_SIZE], int64_t number)
{
	snprintf(text, LOG_TEXT_SIZE, "%" PRId64, number);
	return text;
}

const char *log_time(char text[LOG_TEXT_SIZE], const char *format,
		     int64_t unix_ns)
{
	time_t seconds = (time_t)(unix_ns / (int64_t)NS_PER_SECOND);
	struct tm parts = { 0 };

	gmtime_r(&seconds, &parts);
	strftime(text, LOG_TEXT_SIZE, format, &parts);
	return text;
}

static void add_field(struct buf *line, const char *key, const char *value)
{
	AUTO_FREE char *safe = text_printable(value);

	if (*safe && !strpbrk(safe, " \"=\\")) {
		buf_printf(line, " %s=%s", key, safe);
		return;
	}
	buf_printf(line, " %s=\"", key);
	for (const char *byte = safe; *byte; byte++) {
		if (*byte == '"' || *byte == '\\')
			buf_add_char(line, '\\');
		buf_add_char(line, *byte);
	}
	buf_add_char(line, '"');
}

void log_line(const char *level, const char *message, ...)
{
	AUTO_BUF struct buf line = { 0 };
	va_list fields;

	buf_printf(&line, "time=%s level=%s",
		   LOG_TIME((int64_t)clock_wall_ns()), level);
	add_field(&line, "msg", message);
	va_start(fields, message);
	for (const char *key; (key = va_arg(fields, const char *));)
		add_field(&line, key, va_arg(fields, const char *));
	va_end(fields);
	buf_add_char(&line, '\n');
	file_write_all(STDERR_FILENO, line.data, line.size);
}
