/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Names kernel addresses from /proc/kallsyms, which is read when first needed. */
#ifndef EHPROF_RECORDER_PERF_KALLSYMS_H
#define EHPROF_RECORDER_PERF_KALLSYMS_H

#include <pthread.h>

#include "ehprof/ioctl.h"
#include "util/buf.h"
#include "util/vec.h"

struct kernel_symbol_entry {
	uint64_t address;
	uint32_t name,
		module; /* offsets into the text; the latter 0 for none */
};

/* All zero at first, but for the lock. Any thread may call. */
struct kallsyms {
	pthread_mutex_t lock;
	VEC(struct kernel_symbol_entry) symbols;
	struct buf text;
	uint64_t text_start, text_end; /* of the kernel's own code */
	struct buf modules; /* "NAME SIZE ADDRESS" for each, as of @symbols */
	uint64_t checked_ns; /* when those were last compared, or 0 */
};

/* Whether this process is shown the addresses. */
bool kallsyms_are_shown(void);
/* Gives what EHPROF_IOC_KERNEL_NAME would, less a module's code. */
void kallsyms_find(struct kallsyms *self, struct ehprof_kernel_name *name);
void kallsyms_free(struct kallsyms *self);

#endif
