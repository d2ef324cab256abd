/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread that watches the machine, and saves a snapshot when it is in trouble. */
#ifndef EHPROF_SERVICE_TRIGGERS_TRIGGERS_H
#define EHPROF_SERVICE_TRIGGERS_TRIGGERS_H

#include "service/collector.h"
#include "service/status.h"

struct triggers;

/*
 * Needs the privileges, and starts no thread. Gives NULL if no trigger is on, which
 * the other calls accept. @config has the keys that take a restart, and is borrowed.
 */
struct error *triggers_open(const struct config *config,
			    struct collector *collector, struct status *status,
			    bool *needs_privilege, struct triggers **out);
struct error *triggers_start(struct triggers *self);
/* Any thread may call it, for a crash that the rules do not exclude. */
void triggers_note_crash(void *context, pid_t pid, const char *comm,
			 int signal);
/* Returns false if a snapshot is still being written at @deadline_ns. */
bool triggers_close(struct triggers *self, uint64_t deadline_ns);

#endif
