/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Notices when the kernel kills a process for lack of memory. */
#ifndef EHPROF_SERVICE_TRIGGERS_OOM_KILLS_H
#define EHPROF_SERVICE_TRIGGERS_OOM_KILLS_H

#include "service/triggers/task_name.h"
#include "util/error.h"

struct oom_kills {
	int log; /* to poll; if it is -1, the count must be read from time to time */
	uint64_t count;
};

struct error *oom_kills_open(struct oom_kills *self);
/* Gives each kill once. The victim's pid is 0 if it is not known. */
bool oom_kills_next(struct oom_kills *self, struct task_name *victim);
/* Whether a record of /dev/kmsg tells of a kill. */
bool oom_kills_parse(const char *record, struct task_name *victim);

#endif
