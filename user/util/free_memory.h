/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much memory this process can take before something is killed. */
#ifndef EHPROF_UTIL_FREE_MEMORY_H
#define EHPROF_UTIL_FREE_MEMORY_H

#include <stdint.h>

/* The least that the machine and this process's cgroups leave, in bytes. */
uint64_t free_memory_bytes(void);

#endif
