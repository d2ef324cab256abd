/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The options by which record, top and dump choose their processes. */
#ifndef EHPROF_CMD_TARGET_OPTIONS_H
#define EHPROF_CMD_TARGET_OPTIONS_H

#include "recorder/recorder_options.h"
#include "util/options.h"

struct target_options {
	struct targets targets;
	text_list cgroups; /* as they were given */
	bool all;
};

/* The setters of target_options.def, whose field is a struct target_options. */
option_fn target_options_add_pids, target_options_add_name;

void target_options_free(struct target_options *opts);
/* Whether any process has been named. -a names none. */
bool target_options_name_any(const struct target_options *opts);
/* Checks the targets, and has @recorder use them. With none, that is the machine. */
struct error *target_options_apply(struct target_options *opts,
				   struct recorder_options *recorder);
/* Advice about children that are left out, or NULL. The caller frees it. */
char *target_options_hint(const struct target_options *opts);

#endif
