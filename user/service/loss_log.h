/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Logs the samples and stacks that a recorder has lost. */
#ifndef EHPROF_SERVICE_LOSS_LOG_H
#define EHPROF_SERVICE_LOSS_LOG_H

#include "recorder/recorder.h"

struct logged_loss {
	uint64_t total, time_ns; /* as of its last line */
};

/* All zero at first. */
struct loss_log {
	struct logged_loss drops[EHPROF_NR_DROPS], stackless, undecided,
		untracked, missed_frees;
};

/* Writes a line a minute at most for each cause, unless this is the @last call. */
void loss_log_update(struct loss_log *log, struct recorder *recorder,
		     const char *event, bool last);

#endif
