// SPDX-License-Identifier: GPL-2.0-or-later
/* A capture's memory account. */
#include "core/mem_account.h"

/* Guards changes to every account. No interrupt allocates. */
static DEFINE_SPINLOCK(account_lock);

/* A negative @bytes gives memory back. */
static bool charge(struct ehprof_mem_account *mem, long bytes)
{
	bool fits;

	spin_lock(&account_lock);
	fits = bytes <= (long)(mem->limit - mem->used);
	if (fits)
		WRITE_ONCE(mem->used, mem->used + bytes);
	WRITE_ONCE(mem->peak, max(mem->peak, mem->used));
	spin_unlock(&account_lock);
	return fits;
}

static long footprint(size_t size)
{
	return size > PAGE_SIZE ? PAGE_ALIGN(size) : roundup_pow_of_two(size);
}

void *ehprof_mem_alloc(struct ehprof_mem_account *mem, size_t size)
{
	void *memory;

	if (!charge(mem, footprint(size)))
		return ERR_PTR(-ENOSPC);
	memory = size > PAGE_SIZE ? vmalloc_user(size) :
				    kzalloc(size, GFP_KERNEL | __GFP_NOWARN);
	if (memory)
		return memory;
	charge(mem, -footprint(size));
	return ERR_PTR(-ENOMEM);
}

void ehprof_mem_free(struct ehprof_mem_account *mem, void *memory, size_t size)
{
	if (IS_ERR_OR_NULL(memory))
		return;
	if (size > PAGE_SIZE)
		vfree(memory);
	else
		kfree(memory);
	charge(mem, -footprint(size));
}
