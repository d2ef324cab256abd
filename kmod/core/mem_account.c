// SPDX-License-Identifier: GPL-2.0-or-later
/* A capture's memory account. It is atomic, so it needs no lock. */
#include "core/mem_account.h"

bool ehprof_mem_charge(struct ehprof_mem_account *mem, size_t size)
{
	int old, peak;

	do {
		old = atomic_read(&mem->used);
		if (size > mem->limit - old)
			return false;
	} while (atomic_cmpxchg(&mem->used, old, old + size) != old);
	do {
		peak = atomic_read(&mem->peak);
	} while (peak < old + size &&
		 atomic_cmpxchg(&mem->peak, peak, old + size) != peak);
	return true;
}

void ehprof_mem_uncharge(struct ehprof_mem_account *mem, size_t size)
{
	atomic_sub(size, &mem->used);
}

static size_t footprint(size_t size)
{
	return size > PAGE_SIZE ? PAGE_ALIGN(size) : roundup_pow_of_two(size);
}

void *ehprof_mem_alloc(struct ehprof_mem_account *mem, size_t size)
{
	void *memory;

	if (!ehprof_mem_charge(mem, footprint(size)))
		return ERR_PTR(-ENOSPC);
	memory = size > PAGE_SIZE ? vzalloc(size) :
				    kzalloc(size, GFP_KERNEL | __GFP_NOWARN);
	if (memory)
		return memory;
	ehprof_mem_uncharge(mem, footprint(size));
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
	ehprof_mem_uncharge(mem, footprint(size));
}
