/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Charges a capture's allocations against its memory limit. */
#ifndef EHPROF_CORE_MEM_ACCOUNT_H
#define EHPROF_CORE_MEM_ACCOUNT_H

#include "compat/compat.h"

struct ehprof_mem_account {
	u32 limit; /* in bytes, as are the others */
	atomic_t used, peak;
};

bool ehprof_mem_charge(struct ehprof_mem_account *mem, size_t size);
void ehprof_mem_uncharge(struct ehprof_mem_account *mem, size_t size);
/* Returns zeroed memory, or ERR_PTR(): -ENOSPC at the limit, else -ENOMEM. */
void *ehprof_mem_alloc(struct ehprof_mem_account *mem, size_t size);
void ehprof_mem_free(struct ehprof_mem_account *mem, void *memory, size_t size);

#endif
