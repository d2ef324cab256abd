// SPDX-License-Identifier: GPL-2.0-or-later
/* What the readers of text do with a line that they cannot read. */
#include "formats/format_readers.h"

#define MAX_QUOTED 40

struct error *import_bad_line(struct import *import, size_t number,
			      const char *problem, struct span text)
{
	size_t size = span_length(text), shown = MIN(size, MAX_QUOTED);

	if (import->opts->skips_bad_lines) {
		if (!import->nr_bad_lines++)
			import->first_bad_line = number;
		return NULL;
	}
	if (memchr(text.at, '\0', size))
		return error_new("line %zu has a NUL byte", number);
	return error_new(
		"line %zu %s: '%s%.*s'; 'ehprof report --skip-bad-lines' reads the rest",
		number, problem, shown < size ? "..." : "", (int)shown,
		text.end - shown);
}
