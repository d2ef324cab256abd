/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A child process that does as it is told, always under the same callers. */
#ifndef EHPROF_RECORDER_KNOWN_STACK_H
#define EHPROF_RECORDER_KNOWN_STACK_H

#include <sys/types.h>

#include "profile/profile.h"
#include "util/error.h"

/* The last two cannot be undone, so they come in this order. */
enum known_work {
	KNOWN_WORK_NONE,
	KNOWN_WORK_SPIN,
	KNOWN_WORK_READ, /* of /dev/zero, after madvise() and a page fault */
	KNOWN_WORK_SLEEP,
	KNOWN_WORK_OVERLAY, /* spins in a copy of the program, in an overlay */
	KNOWN_WORK_SHELL, /* becomes a busy /bin/sh, so the callers are gone */
};

struct known_stack {
	pid_t pid;
	struct known_orders *orders;
};

/* The caller must have one thread, and the child ends with it. */
struct error *known_stack_start(struct known_stack *child);
/* Returns once the child is at @work. After an error, it does what it did. */
struct error *known_stack_order(struct known_stack *child,
				enum known_work work);
void known_stack_stop(struct known_stack *child);
/* Whether @sample, which is of such a child, has the known callers. */
bool known_stack_is_in(const struct profile *profile,
		       const struct profile_sample *sample);

#endif
