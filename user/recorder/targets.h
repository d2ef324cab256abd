/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Processes that are chosen by pid, by name or by control group. */
#ifndef EHPROF_RECORDER_TARGETS_H
#define EHPROF_RECORDER_TARGETS_H

#include "backend/backend.h"
#include "runtimes/procfs.h"

struct targets {
	id_list pids;
	VEC(const char *) names;
	VEC(char *) cgroups; /* folders */
	bool with_children;
};

void targets_free(struct targets *targets);
struct error *targets_add_pid(struct targets *targets, uint32_t pid);
/* It borrows @name. */
struct error *targets_add_name(struct targets *targets, const char *name);
/* Takes a folder, a path as /proc/PID/cgroup has it, or a unit's name. */
struct error *targets_add_cgroup(struct targets *targets, const char *name);
/* Fails unless each pid and name has a process now. */
struct error *targets_check(struct targets *targets);

/* Tells @backend what the targets are at present. Pids that have gone are dropped. */
struct error *targets_apply(struct targets *targets, struct backend *backend);
/* A name or a control group can always get another process. */
bool targets_have_gone(const struct targets *targets);
/* How many children of the given pids are no targets themselves. */
size_t targets_count_other_children(const struct targets *targets);

#endif
