/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives up the capabilities that profiling does not need. */
#ifndef EHPROF_UTIL_PRIVILEGES_H
#define EHPROF_UTIL_PRIVILEGES_H

#include <stdint.h>

#include "util/error.h"

/*
 * Keeps CAP_DAC_READ_SEARCH (any user's binaries), CAP_SYS_PTRACE (their /proc
 * entries), CAP_SYSLOG (kernel addresses), CAP_SETUID and CAP_SETGID (to open
 * files with a sampled user's rights) and the bits in @more. It holds for
 * the calling thread and for threads started later, so call it after
 * recorder_open(), which starts none, and before recorder_start().
 */
struct error *privileges_drop(uint64_t more);

#endif
