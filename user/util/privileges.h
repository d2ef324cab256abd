/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives up the capabilities that profiling does not need. */
#ifndef EHPROF_UTIL_PRIVILEGES_H
#define EHPROF_UTIL_PRIVILEGES_H

#include <linux/capability.h>

#include "util/error.h"

/*
 * To write a lease in another user's process, and CAP_CHECKPOINT_RESTORE, by which
 * /proc gives a mapped file that was deleted.
 */
#define PRIVILEGES_FOR_HEAPS (1ULL << CAP_DAC_OVERRIDE | 1ULL << 40)

/* The latter, and CAP_PERFMON, for the events of a CPU that comes back online. */
#define PRIVILEGES_FOR_PERF (1ULL << 40 | 1ULL << 38)

/* Has privileges_drop() keep these too. */
void privileges_need(uint64_t more);
/* SYS_capget or SYS_capset, for this thread. Returns false with errno set. */
bool privileges_call(long number, struct __user_cap_data_struct *sets);
/*
 * Keeps CAP_DAC_READ_SEARCH (any user's binaries), CAP_SYS_PTRACE (their /proc
 * entries), CAP_SYSLOG (kernel addresses), CAP_SETUID and CAP_SETGID (to open
 * files with a sampled user's rights) and the bits in @more. It holds for
 * the calling thread and for threads started later, so call it after
 * recorder_open(), which starts none, and before recorder_start().
 */
struct error *privileges_drop(uint64_t more);

#endif
