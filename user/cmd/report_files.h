/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The files that the inputs of ehprof report stand for. */
#ifndef EHPROF_CMD_REPORT_FILES_H
#define EHPROF_CMD_REPORT_FILES_H

#include "profile/profile.h"
#include "util/options.h"
#include "util/typed_time.h"

struct report_file {
	char *source;
	bool is_in_folder; /* and was not named itself */
	bool is_stream; /* so it cannot be read twice */

	/* What an earlier reading has left. */
	struct profile *profile;
	struct time_range span;
	bool is_left_out;
};

struct report_files {
	VEC(struct report_file) list;
};

/* A folder stands for the profiles in it, in the order of their names. */
struct error *report_files_find(struct report_files *files,
				const text_list *inputs);
void report_files_free(struct report_files *files);

#endif
