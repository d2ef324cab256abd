/* SPDX-License-Identifier: GPL-2.0-or-later */
/* A thread that died of a fault or an abort. */
#ifndef EHPROF_PROFILE_CRASH_H
#define EHPROF_PROFILE_CRASH_H

#include "ehprof/records.h"
#include "profile/profile.h"

#define CRASHES_NEED "CONFIG_TRACEPOINTS or CONFIG_SIGNALFD"

/* Its text is untrusted, and never NULL. */
struct crash {
	struct ehprof_crash cause;
	int64_t time_ns; /* on the wall clock */
	uint32_t pid, tid, uid;
	const char *process, *thread;
	const char *executable; /* empty if it is not known */
	const struct profile *stack; /* as its one sample */
};

#endif
