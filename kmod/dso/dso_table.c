// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The table of DSOs. An interrupt cannot allocate, so it has fixed slots. An
 * id is a slot's number and how often the slot has been used.
 */
#include "dso/dso_table.h"

#include <linux/random.h>

/* No user but root may fill the table. */
#define MAX_PER_USER (EHPROF_MAX_DSOS / 2)
/* This many releases start a sweep at once, so that slots do not run out. */
#define REAP_BATCH 32

int ehprof_dso_table_alloc(struct ehprof_dso_table *dsos)
{
	struct ehprof_dso_store *store =
		ehprof_mem_alloc(dsos->mem, sizeof(*store));

	if (IS_ERR(store))
		return PTR_ERR(store);
	raw_spin_lock_init(&dsos->lock);
	mutex_init(&dsos->mutex);
	INIT_LIST_HEAD(&dsos->tables);
	get_random_bytes(store->multipliers, sizeof(store->multipliers));
	dsos->store = store;
	return 0;
}

struct ehprof_owner ehprof_owner_of(const struct ehprof_dso_table *dsos,
				    struct task_struct *task,
				    enum ehprof_isa isa)
{
	struct ehprof_owner owner = { .isa = isa };

	owner.pid = task_tgid_nr_ns(task, dsos->filter->pid_ns);
	ehprof_task_user(task, &owner.uid, &owner.gid);
	return owner;
}

/* One interrupt can ask for every mapping of a task, so the count is kept. */
static bool has_room_for(struct ehprof_dso_table *dsos, u32 uid)
{
	unsigned int slot;

	lockdep_assert_held(&dsos->lock);
	if (dsos->count == EHPROF_MAX_DSOS)
		return false;
	if (!uid || dsos->count < MAX_PER_USER)
		return true;
	if (dsos->counted_uid != uid) {
		dsos->counted_uid = uid;
		dsos->counted = 0;
		/* A free slot counts as root's. */
		for (slot = 0; slot < EHPROF_MAX_DSOS; slot++)
			dsos->counted += dsos->store->uids[slot] == uid;
	}
	return dsos->counted < MAX_PER_USER;
}

static struct ehprof_dso *claim_slot(struct ehprof_dso_table *dsos, u32 uid)
{
	struct ehprof_dso_store *store = dsos->store;
	struct ehprof_dso *dso;
	unsigned int slot;
	u32 id;

	lockdep_assert_held(&dsos->lock);
	slot = find_next_zero_bit(store->used, EHPROF_MAX_DSOS,
				  dsos->next_slot);
	if (slot >= EHPROF_MAX_DSOS)
		slot = find_first_zero_bit(store->used, EHPROF_MAX_DSOS);
	dsos->next_slot = slot + 1;
	WRITE_ONCE(dsos->count, dsos->count + 1);
	store->uids[slot] = uid;
	dsos->counted += dsos->counted_uid == uid;

	dso = &store->slots[slot];
	id = (dso->id | slot) + EHPROF_MAX_DSOS;
	if (id > EHPROF_MAX_DSO_ID) {
		id = slot + EHPROF_MAX_DSOS;
		WRITE_ONCE(dsos->epoch, dsos->epoch + 1);
	}
	memset(dso, 0, sizeof(*dso));
	dso->id = id;
	return dso;
}

static void fill(struct ehprof_dso *dso, struct vm_area_struct *vma,
		 struct file *file)
{
	unsigned int i;

	if (file) {
		const struct inode *inode = file_inode(file);

		dso->device = inode->i_sb->s_dev;
		dso->mtime_ns = ehprof_mtime_ns(inode);
		dso->links = inode->i_nlink;
		return;
	}
	for (i = 0; i < EHPROF_VDSO_PAGES && i < vma_pages(vma); i++) {
		dso->pages[i] = ehprof_vdso_page(vma, i);
		if (!dso->pages[i])
			break;
	}
}

struct ehprof_dso *ehprof_dso_table_add(struct ehprof_dso_table *dsos,
					const struct ehprof_identity *identity,
					struct vm_area_struct *vma,
					struct file *file,
					struct ehprof_owner owner)
{
	struct ehprof_dso_store *store = dsos->store;
	struct ehprof_dso *dso;
	unsigned long flags;

	ehprof_assert(rcu_read_lock_held());
	ehprof_assert(!in_nmi());
	raw_spin_lock_irqsave(&dsos->lock, flags);
	dso = ehprof_dso_table_find(dsos, identity);
	if (!dso && has_room_for(dsos, owner.uid)) {
		dso = claim_slot(dsos, owner.uid);
		dso->identity = *identity;
		dso->owner = owner;
		fill(dso, vma, file);
		smp_wmb(); /* pairs with each lookup by id */
		set_bit(dso - store->slots, store->live);
		set_bit(dso - store->slots, store->used);
		/* Unlike set_bit(), this is ordered after the two above. */
		test_and_set_bit(dso - store->slots, store->pending);
		hlist_add_head_rcu(&dso->link,
				   ehprof_dso_bucket(store, identity));
	} else if (!dso) {
		WRITE_ONCE(dsos->refused, dsos->refused + 1);
	}
	raw_spin_unlock_irqrestore(&dsos->lock, flags);
	if (dso)
		ehprof_deferred_work_ask(dsos->work, EHPROF_JOB_FILES);
	return dso;
}

struct ehprof_dso *ehprof_dso_table_lock(struct ehprof_dso_table *dsos,
					 unsigned long id)
{
	unsigned int slot = id % EHPROF_MAX_DSOS;

	mutex_lock(&dsos->mutex);
	if (test_bit(slot, dsos->store->live)) {
		smp_rmb(); /* pairs with ehprof_dso_table_add() */
		if (dsos->store->slots[slot].id == id)
			return &dsos->store->slots[slot];
	}
	mutex_unlock(&dsos->mutex);
	return NULL;
}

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

	might_sleep();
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
