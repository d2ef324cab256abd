/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names the addresses of what ehprof report has read: --binary and --debug-dir. */
#ifndef EHPROF_CMD_REPORT_NAMES_H
#define EHPROF_CMD_REPORT_NAMES_H

#include "symbols/debug_dir_index.h"
#include "symbols/symbol_warnings.h"
#include "symbols/symbolize_profile.h"
#include "util/options.h"

/* Set the first two, and zero the rest. */
struct report_names {
	const char *binary;
	text_list debug_dirs;

	/* Of the binary, in the last profile. */
	uint32_t mapping;
	unsigned int built_by_gcc;

	/* Private. */
	struct debug_dir_index dir_index;
	struct symbol_warnings warnings;
	struct symbols_options opts;
	struct profile_symbolizer symbolizer;
};

struct error *report_names_start(struct report_names *names);
/* Fails if the profile lacks the binary, unless it is a comparison's base. */
struct error *report_names_add(struct report_names *names,
			       struct profile *profile, bool is_base);
/* Says on standard error what was refused, and what stays unnamed. */
void report_names_print(struct report_names *names);
void report_names_free(struct report_names *names);

#endif
