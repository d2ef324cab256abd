/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The service's log: a line of logfmt on stderr for each event. */
#ifndef EHPROF_UTIL_LOG_H
#define EHPROF_UTIL_LOG_H

#include "util/error.h"

/* After the message come pairs of a key and any text. */
#define log_info(...) log_line("info", __VA_ARGS__, NULL)
#define log_warn(...) log_line("warn", __VA_ARGS__, NULL)
#define log_error(...) log_line("error", __VA_ARGS__, NULL)

void log_line(const char *level, const char *message, ...)
	__attribute__((sentinel));

#define LOG_TEXT_SIZE 32

/* Values as text that lasts until the end of the block. */
#define LOG_NUMBER(number) log_number((char[LOG_TEXT_SIZE]){ 0 }, number)
#define UTC_TEXT(format, ns) log_time((char[LOG_TEXT_SIZE]){ 0 }, format, ns)
#define LOG_TIME(unix_ns) UTC_TEXT("%Y-%m-%dT%H:%M:%SZ", unix_ns)

const char *log_number(char text[LOG_TEXT_SIZE], int64_t number);
const char *log_time(char text[LOG_TEXT_SIZE], const char *format,
		     int64_t unix_ns);

#endif
