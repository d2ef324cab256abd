/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Says what ehprof symbolize named, and why the rest stays unnamed. */
#ifndef EHPROF_CMD_SYMBOLIZE_SUMMARY_H
#define EHPROF_CMD_SYMBOLIZE_SUMMARY_H

#include "symbols/debug_dir_index.h"
#include "symbols/symbolize_profile.h"

/* Prints to standard error. */
void symbolize_summary_print(struct profile_symbolizer *symbolizer,
			     struct debug_dir_index *dir_index);

#endif
