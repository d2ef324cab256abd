/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Keeps a report of each crash in a folder, within limits of rate and size. */
#ifndef EHPROF_SERVICE_CRASH_DIR_H
#define EHPROF_SERVICE_CRASH_DIR_H

#include "service/config/config_values.h"

/* Is called on a recorder's thread, for each crash that gets a report. */
typedef void crash_notice_fn(void *context, pid_t pid, const char *comm,
			     int signal);

struct crash_dir;

/*
 * Gives NULL if @config turns off both reports and their trigger. A folder that was asked
 * for is made now, and the default one at the first crash. @notice may be NULL.
 */
struct error *crash_dir_open(const struct config *config,
			     crash_notice_fn *notice, void *context,
			     bool *needs_privilege, struct crash_dir **out);
/* On return, @notice is not being called, and will not be again. */
void crash_dir_end_notices(struct crash_dir *dir);
/* Logs what was left out. There is one folder, never freed, since a stuck thread may wake later. */
void crash_dir_flush(struct crash_dir *dir);
/* The on_crash function of struct recorder_options, whose context is the folder. */
void crash_dir_add(void *context, const struct crash *crash,
		   const struct process *process);

#endif
