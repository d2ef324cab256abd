// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The table of objects. An interrupt cannot allocate, so it has fixed slots. An
 * id is a slot's number and how often the slot has been used.
 */
#include "dso/vma.h"

#include <linux/random.h>
#include <linux/rculist.h>

#include "arch/vdso_pages.h"

/* No user but root may fill the table. */
#define MAX_PER_USER (EHPROF_MAX_DSOS / 2)
#define REAP_BATCH 32
/* They share a bucket, which a user could otherwise make long. */
#define MAX_PER_FILE 16

void ehprof_dso_table_init(struct ehprof_dso_table *objects)
{
	raw_spin_lock_init(&objects->lock);
	mutex_init(&objects->mutex);
	INIT_LIST_HEAD(&objects->tables);
}

int ehprof_dso_table_alloc(struct ehprof_capture *capture)
{
	struct ehprof_dso_store *store = ehprof_alloc(capture, sizeof(*store));

	if (IS_ERR(store))
		return PTR_ERR(store);
	get_random_bytes(store->multipliers, sizeof(store->multipliers));
	capture->objects.store = store;
	return 0;
}

/* A FUSE server chooses its files' identities, but cannot aim at one bucket. */
static struct hlist_head *bucket_of(struct ehprof_dso_store *store,
				    const struct ehprof_identity *identity)
{
	const u64 *by = store->multipliers;
	u64 sum =
		identity->inode * by[0] + identity->ctime_ns * by[1] +
		identity->size * by[2] +
		((unsigned long)identity->where ^ identity->generation) * by[3];

	return &store->buckets[sum >> (64 - EHPROF_BUCKET_BITS)];
}

/* The pieces of one library overlap, or keep the distance that they have in it. */
static bool is_same_part(const struct ehprof_identity *one,
			 const struct ehprof_identity *other)
{
	return (one->first_page < other->end_page &&
		other->first_page < one->end_page) ||
	       one->base_page == other->base_page;
}

struct ehprof_dso *ehprof_dso_table_find(struct ehprof_dso_table *objects,
					 const struct ehprof_identity *identity)
{
	struct ehprof_dso *object;
	unsigned int parts = 0;

	hlist_for_each_entry_rcu(object, bucket_of(objects->store, identity),
				 link) {
		const struct ehprof_identity *known = &object->identity;

		if (known->inode == identity->inode &&
		    known->where == identity->where &&
		    known->ctime_ns == identity->ctime_ns &&
		    known->size == identity->size &&
		    known->generation == identity->generation &&
		    known->kind == identity->kind &&
		    (is_same_part(known, identity) || ++parts == MAX_PER_FILE))
			return object;
	}
	return NULL;
}

/* One interrupt can ask for every mapping of a task, so the count is kept. */
static bool has_room_for(struct ehprof_dso_table *objects, u32 uid)
{
	unsigned int slot;

	if (objects->count == EHPROF_MAX_DSOS)
		return false;
	if (!uid || objects->count < MAX_PER_USER)
		return true;
	if (objects->counted_uid != uid) {
		objects->counted_uid = uid;
		objects->counted = 0;
		/* A free slot counts as root's. */
		for (slot = 0; slot < EHPROF_MAX_DSOS; slot++)
			objects->counted += objects->store->uids[slot] == uid;
	}
	return objects->counted < MAX_PER_USER;
}

static struct ehprof_dso *claim_slot(struct ehprof_dso_table *objects, u32 uid)
{
	struct ehprof_dso_store *store = objects->store;
	struct ehprof_dso *object;
	unsigned int slot;
	u32 id;

	slot = find_next_zero_bit(store->used, EHPROF_MAX_DSOS,
				  objects->next_slot);
	if (slot >= EHPROF_MAX_DSOS)
		slot = find_first_zero_bit(store->used, EHPROF_MAX_DSOS);
	objects->next_slot = slot + 1;
	WRITE_ONCE(objects->count, objects->count + 1);
	store->uids[slot] = uid;
	objects->counted += objects->counted_uid == uid;

	object = &store->slots[slot];
	id = (object->id | slot) + EHPROF_MAX_DSOS;
	if (id > EHPROF_MAX_DSO_ID) {
		id = slot + EHPROF_MAX_DSOS;
		WRITE_ONCE(objects->epoch, objects->epoch + 1);
	}
	memset(object, 0, sizeof(*object));
	object->id = id;
	return object;
}

static void fill(struct ehprof_dso *object, struct vm_area_struct *vma,
		 struct file *file, const struct ehprof_owner *owner)
{
	unsigned int i;

	object->pid = owner->pid;
	object->uid = owner->uid;
	object->gid = owner->gid;
	object->isa = owner->isa;
	if (file) {
		const struct inode *inode = file_inode(file);

		object->device = inode->i_sb->s_dev;
		object->mtime_ns = ehprof_mtime_ns(inode);
		object->links = inode->i_nlink;
		return;
	}
	for (i = 0; i < EHPROF_IMAGE_PAGES && i < vma_pages(vma); i++) {
		object->pages[i] = ehprof_image_page(vma, i);
		if (!object->pages[i])
			break;
	}
}

struct ehprof_dso *ehprof_dso_table_add(struct ehprof_capture *capture,
					const struct ehprof_identity *identity,
					struct vm_area_struct *vma,
					struct file *file,
					const struct ehprof_owner *owner)
{
	struct ehprof_dso_table *objects = &capture->objects;
	struct ehprof_dso_store *store = objects->store;
	struct ehprof_dso *object;
	unsigned long flags;

	raw_spin_lock_irqsave(&objects->lock, flags);
	object = ehprof_dso_table_find(objects, identity);
	if (!object && has_room_for(objects, owner->uid)) {
		object = claim_slot(objects, owner->uid);
		object->identity = *identity;
		fill(object, vma, file, owner);
		smp_wmb(); /* pairs with ehprof_dso_table_lock() */
		set_bit(object - store->slots, store->live);
		set_bit(object - store->slots, store->used);
		/* Unlike set_bit(), this is ordered after the two above. */
		test_and_set_bit(object - store->slots, store->unsettled);
		hlist_add_head_rcu(&object->link, bucket_of(store, identity));
	} else if (!object) {
		WRITE_ONCE(objects->refused, objects->refused + 1);
	}
	raw_spin_unlock_irqrestore(&objects->lock, flags);
	if (object)
		ehprof_worker_ask(capture, EHPROF_JOB_FILES);
	return object;
}

struct ehprof_dso *ehprof_dso_table_lock(struct ehprof_dso_table *objects,
					 unsigned long id)
{
	unsigned int slot = id % EHPROF_MAX_DSOS;

	mutex_lock(&objects->mutex);
	if (test_bit(slot, objects->store->live)) {
		smp_rmb(); /* pairs with ehprof_dso_table_add() */
		if (objects->store->slots[slot].id == id)
			return &objects->store->slots[slot];
	}
	mutex_unlock(&objects->mutex);
	return NULL;
}

int ehprof_dso_table_release(struct ehprof_capture *capture, unsigned long id)
{
	struct ehprof_dso_table *objects = &capture->objects;
	struct ehprof_dso *object = ehprof_dso_table_lock(objects, id);
	bool many;

	if (!object)
		return -ENOENT;
	raw_spin_lock_irq(&objects->lock);
	hlist_del_rcu(&object->link);
	clear_bit(id % EHPROF_MAX_DSOS, objects->store->live);
	raw_spin_unlock_irq(&objects->lock);
	many = ++objects->nr_released >= REAP_BATCH;
	mutex_unlock(&objects->mutex);
	ehprof_sweeper_ask(capture, many ? 0 : HZ);
	return 0;
}

/* Nothing else can reach the object in @slot any more. */
static void free_slot(struct ehprof_capture *capture, unsigned int slot)
{
	struct ehprof_dso_table *objects = &capture->objects;
	struct ehprof_dso_store *store = objects->store;

	mutex_lock(&objects->mutex);
	clear_bit(slot, store->unsettled);
	clear_bit(slot, store->with_path);
	ehprof_tables_drop(capture, &store->slots[slot]);
	mutex_unlock(&objects->mutex);
	ehprof_interp_drop(capture, &store->slots[slot]);
	ehprof_files_drop(&store->slots[slot]);

	raw_spin_lock_irq(&objects->lock);
	clear_bit(slot, store->used);
	objects->counted -= objects->counted_uid == store->uids[slot];
	store->uids[slot] = 0;
	WRITE_ONCE(objects->count, objects->count - 1);
	raw_spin_unlock_irq(&objects->lock);
}

void ehprof_dso_table_reap(struct ehprof_capture *capture)
{
	struct ehprof_dso_table *objects = &capture->objects;
	DECLARE_BITMAP(dead, EHPROF_MAX_DSOS);
	unsigned int slot;

	mutex_lock(&objects->mutex);
	objects->nr_released = 0;
	raw_spin_lock_irq(&objects->lock);
	bitmap_andnot(dead, objects->store->used, objects->store->live,
		      EHPROF_MAX_DSOS);
	raw_spin_unlock_irq(&objects->lock);
	mutex_unlock(&objects->mutex);
	if (bitmap_empty(dead, EHPROF_MAX_DSOS))
		return;

	synchronize_rcu();
	for_each_set_bit(slot, dead, EHPROF_MAX_DSOS)
		free_slot(capture, slot);
}

void ehprof_dso_table_destroy(struct ehprof_capture *capture)
{
	struct ehprof_dso_store *store = capture->objects.store;
	unsigned int slot;

	if (!store)
		return;
	for_each_set_bit(slot, store->used, EHPROF_MAX_DSOS)
		free_slot(capture, slot);
	ehprof_free(capture, store, sizeof(*store));
	capture->objects.store = NULL;
}
