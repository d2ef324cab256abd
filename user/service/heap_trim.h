/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Gives freed memory back to the kernel, when that is worth the page faults. */
#ifndef EHPROF_SERVICE_HEAP_TRIM_H
#define EHPROF_SERVICE_HEAP_TRIM_H

#include <stdint.h>

/* All zero at first. */
struct heap_trim {
	uint64_t usual_pages; /* resident an interval after the last trim, or 0 */
	unsigned int intervals; /* since the last trim, counting its own */
};

/* To be called once for each interval, before its profile is built. */
void heap_trim_run(struct heap_trim *self);

#endif
