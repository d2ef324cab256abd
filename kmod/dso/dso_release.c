// SPDX-License-Identifier: GPL-2.0-or-later
/* The second half of the life of a slot, which dso_table.h draws. */
#include "dso/dso_release.h"

#include <linux/rculist.h>

#include "dso/cfi_store.h"
#include "dso/dso_file.h"
#include "dso/interp_store.h"

/* This many releases start a sweep at once, so that slots do not run out. */
#define REAP_BATCH 32

int ehprof_dso_release(struct ehprof_dso_table *dsos, unsigned long id)
{
	struct ehprof_dso *dso = ehprof_dso_table_lock(dsos, id);
	bool many;

	if (!dso)
		return -ENOENT;
	raw_spin_lock_irq(&dsos->lock);
	hlist_del_rcu(&dso->link);
	clear_bit(id % EHPROF_MAX_DSOS, dsos->store->live);
	raw_spin_unlock_irq(&dsos->lock);
	many = ++dsos->nr_released >= REAP_BATCH;
	mutex_unlock(&dsos->mutex);
	ehprof_deferred_work_sweep(dsos->work, many ? 0 : HZ);
	return 0;
}

/* Nothing else can reach the DSO in @slot any more. */
static void free_slot(struct ehprof_dso_table *dsos, unsigned int slot)
{
	struct ehprof_dso_store *store = dsos->store;

	mutex_lock(&dsos->mutex);
	clear_bit(slot, store->pending);
	clear_bit(slot, store->with_path);
	ehprof_cfi_store_drop(dsos, &store->slots[slot]);
	mutex_unlock(&dsos->mutex);
	ehprof_interp_store_drop(dsos, &store->slots[slot]);
	ehprof_dso_file_drop(&store->slots[slot]);

	raw_spin_lock_irq(&dsos->lock);
	clear_bit(slot, store->used);
	dsos->counted -= dsos->counted_uid == store->uids[slot];
	store->uids[slot] = 0;
	WRITE_ONCE(dsos->count, dsos->count - 1);
	raw_spin_unlock_irq(&dsos->lock);
}

void ehprof_dso_release_reap(struct ehprof_dso_table *dsos)
{
	DECLARE_BITMAP(dead, EHPROF_MAX_DSOS);
	unsigned int slot;

	ehprof_assert_may_sleep();
	mutex_lock(&dsos->mutex);
	dsos->nr_released = 0;
	raw_spin_lock_irq(&dsos->lock);
	bitmap_andnot(dead, dsos->store->used, dsos->store->live,
		      EHPROF_MAX_DSOS);
	raw_spin_unlock_irq(&dsos->lock);
	mutex_unlock(&dsos->mutex);
	if (bitmap_empty(dead, EHPROF_MAX_DSOS))
		return;

	/* An unwind that found one of them before its release may still run. */
	synchronize_rcu();
	for_each_set_bit(slot, dead, EHPROF_MAX_DSOS)
		free_slot(dsos, slot);
}

void ehprof_dso_release_all(struct ehprof_dso_table *dsos)
{
	struct ehprof_dso_store *store = dsos->store;
	unsigned int slot;

	if (!store)
		return;
	for_each_set_bit(slot, store->used, EHPROF_MAX_DSOS)
		free_slot(dsos, slot);
	ehprof_mem_free(dsos->mem, store, sizeof(*store));
	dsos->store = NULL;
}
