/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What the user can choose about the reading of a profile. */
#ifndef EHPROF_FORMATS_READ_OPTIONS_H
#define EHPROF_FORMATS_READ_OPTIONS_H

#include <stdbool.h>

/* All zero is the default. */
struct read_options {
	/* The one to take from perf script's text, if that has several. */
	const char *event;
	bool skips_bad_lines;
	bool is_quiet; /* else what was left out is noted on standard error */
};

#endif
