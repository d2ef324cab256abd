/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Remembers the names of kernel addresses, as each costs a search of kallsyms. */
#ifndef EHPROF_RECORDER_KERNEL_NAMES_H
#define EHPROF_RECORDER_KERNEL_NAMES_H

#include "backend/backend.h"

#define KERNEL_NAME_SLOTS 2048

/* An address has one slot, and displaces any other. All zero is empty. */
struct kernel_names {
	struct kernel_name *slots[KERNEL_NAME_SLOTS];
};

void kernel_names_free(struct kernel_names *names);
/* Sets the name in @request as the backend does, or to "" if that fails. */
void kernel_names_find(struct kernel_names *names, struct backend *backend,
		       struct ehprof_kernel_name *request);

#endif
