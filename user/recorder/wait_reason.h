/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells from a kernel stack what a task was waiting for. */
#ifndef EHPROF_RECORDER_WAIT_REASON_H
#define EHPROF_RECORDER_WAIT_REASON_H

#include <stdbool.h>
#include <stddef.h>

/* Both take the names of the stack's functions, leaf first; "" if unknown. */
const char *wait_reason_find(const char *const *names, size_t count,
			     bool io_wait);
/* How many leading frames belong to the switch and the sampling, not the wait. */
size_t wait_reason_overhead(const char *const *names, size_t count);

#endif
