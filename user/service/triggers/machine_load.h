/* SPDX-License-Identifier: GPL-2.0-or-later */
/* How much of the machine's CPU time and memory is in use. */
#ifndef EHPROF_SERVICE_TRIGGERS_MACHINE_LOAD_H
#define EHPROF_SERVICE_TRIGGERS_MACHINE_LOAD_H

#include <stdint.h>

struct cpu_ticks {
	uint64_t busy, all;
};

/* Each gives a percentage, or 0 if it is not known. */

/* Since @last, which starts zeroed and is updated. @stat is /proc/stat. */
uint32_t machine_load_cpu(const char *stat, struct cpu_ticks *last);
/* Caches that the kernel can drop count as free. @meminfo is /proc/meminfo. */
uint32_t machine_load_memory(const char *meminfo);

/* The number after the first @label in such a file, or 0. */
uint64_t machine_load_number(const char *text, const char *label);

#endif
