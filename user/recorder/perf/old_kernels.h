/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Faults of old kernels' perf that cannot be probed for, and so go by the version. */
#ifndef EHPROF_RECORDER_PERF_OLD_KERNELS_H
#define EHPROF_RECORDER_PERF_OLD_KERNELS_H

#include <stdbool.h>
#include <stddef.h>
#include <sys/utsname.h>

/* The running kernel's. They are empty if it does not tell, and so count as old. */
struct utsname kernel_uname(void);
bool kernel_is_before(const struct utsname *kernel, unsigned long major,
		      unsigned long minor);
/* Whether closing an event that has woken its reader could spin for ever. */
bool kernel_may_hang_in_perf(const struct utsname *kernel, size_t nr_cpus);

#endif
