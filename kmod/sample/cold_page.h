/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads user pages that are in memory, but that the CPU would fault on. */
#ifndef EHPROF_SAMPLE_COLD_PAGE_H
#define EHPROF_SAMPLE_COLD_PAGE_H

#include "compat/compat.h"

#if defined(CONFIG_NUMA_BALANCING) && defined(CONFIG_64BIT) && \
	!defined(CONFIG_PREEMPT_RT)
#define EHPROF_HAS_COLD_PAGES 1
/*
 * Copies @size bytes from within one page of the current task's anonymous
 * memory. Interrupts are off. It needs no mmap lock.
 */
bool ehprof_cold_page_read(unsigned long address, void *out, size_t size);
#else
#define EHPROF_HAS_COLD_PAGES 0
static inline bool ehprof_cold_page_read(unsigned long address, void *out,
					 size_t size)
{
	return false;
}
#endif

#endif
