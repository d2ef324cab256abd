/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Charges a capture's allocations against its memory limit. */
#ifndef EHPROF_CORE_MEM_ACCOUNT_H
#define EHPROF_CORE_MEM_ACCOUNT_H

#include "compat/compat.h"

struct ehprof_mem_account {
	u32 limit, used, peak; /* in bytes */
};

/*
 * Returns zeroed memory, or ERR_PTR(): -ENOSPC at the limit, else -ENOMEM. More than
 * a page comes from vmalloc_user(), and vfree() will do once the account has ended.
 */
void *ehprof_mem_alloc(struct ehprof_mem_account *mem, size_t size);
void ehprof_mem_free(struct ehprof_mem_account *mem, void *memory, size_t size);

#endif
