/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much memory this process can take before something is killed. */
#ifndef EHPROF_UTIL_FREE_MEMORY_H
#define EHPROF_UTIL_FREE_MEMORY_H

#include <stdbool.h>
#include <stdint.h>

/*
 * The least that the machine and this process's cgroups leave, in bytes. Each
 * call reads several small files.
 */
uint64_t free_memory_bytes(void);
/* Likewise, with /proc and /sys sought under the folder @root. */
uint64_t free_memory_under(const char *root);
/* Whether something that can be done without may take @bytes. */
bool free_memory_spares(uint64_t bytes);

#endif
