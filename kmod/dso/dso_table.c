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
#define MAX_PER_USER (EHPROF_MAX_OBJECTS / 2)
#define REAP_BATCH 32
/* They share a bucket, which a user could otherwise make long. */
#define MAX_PER_FILE 16

void ehprof_objects_init(struct ehprof_objects *objects)
{
	raw_spin_lock_init(&objects->lock);
	mutex_init(&objects->mutex);
	INIT_LIST_HEAD(&objects->tables);
}

int ehprof_objects_alloc(struct ehprof_capture *cap)
{
	struct ehprof_object_store *store = ehprof_alloc(cap, sizeof(*store));

	if (IS_ERR(store))
		return PTR_ERR(store);
	get_random_bytes(store->multipliers, sizeof(store->multipliers));
	cap->objects.store = store;
	return 0;
}

/* A FUSE server chooses its files' identities, but cannot aim at one bucket. */
static struct hlist_head *bucket_of(struct ehprof_object_store *store,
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

struct ehprof_object *
ehprof_objects_find(struct ehprof_objects *objects,
		    const struct ehprof_identity *identity)
{
	struct ehprof_object *object;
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
static bool has_room_for(struct ehprof_objects *objects, u32 uid)
{
	unsigned int slot;

	if (objects->count == EHPROF_MAX_OBJECTS)
		return false;
	if (!uid || objects->count < MAX_PER_USER)
		return true;
	if (objects->counted_uid != uid) {
		objects->counted_uid = uid;
		objects->counted = 0;
		/* A free slot counts as root's. */
		for (slot = 0; slot < EHPROF_MAX_OBJECTS; slot++)
			objects->counted += objects->store->uids[slot] == uid;
	}
	return objects->counted < MAX_PER_USER;
}

static struct ehprof_object *claim_slot(struct ehprof_objects *objects, u32 uid)
{
	struct ehprof_object_store *store = objects->store;
	struct ehprof_object *object;
	unsigned int slot;
	u32 id;

	slot = find_next_zero_bit(store->used, EHPROF_MAX_OBJECTS,
				  objects->next_slot);
	if (slot >= EHPROF_MAX_OBJECTS)
		slot = find_first_zero_bit(store->used, EHPROF_MAX_OBJECTS);
	objects->next_slot = slot + 1;
	WRITE_ONCE(objects->count, objects->count + 1);
	store->uids[slot] = uid;
	objects->counted += objects->counted_uid == uid;

	object = &store->slots[slot];
	id = (object->id | slot) + EHPROF_MAX_OBJECTS;
	if (id > EHPROF_MAX_OBJECT_ID) {
		id = slot + EHPROF_MAX_OBJECTS;
		WRITE_ONCE(objects->epoch, objects->epoch + 1);
	}
	memset(object, 0, sizeof(*object));
	object->id = id;
	return object;
}

static void fill(struct ehprof_object *object, struct vm_area_struct *vma,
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

struct ehprof_object *ehprof_objects_add(struct ehprof_capture *cap,
					 const struct ehprof_identity *identity,
					 struct vm_area_struct *vma,
					 struct file *file,
					 const struct ehprof_owner *owner)
{
	struct ehprof_objects *objects = &cap->objects;
	struct ehprof_object_store *store = objects->store;
	struct ehprof_object *object;
	unsigned long flags;

	raw_spin_lock_irqsave(&objects->lock, flags);
	object = ehprof_objects_find(objects, identity);
	if (!object && has_room_for(objects, owner->uid)) {
		object = claim_slot(objects, owner->uid);
		object->identity = *identity;
		fill(object, vma, file, owner);
		smp_wmb(); /* pairs with ehprof_objects_lock() */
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
		ehprof_worker_ask(cap, EHPROF_JOB_FILES);
	return object;
}

struct ehprof_object *ehprof_objects_lock(struct ehprof_objects *objects,
					  unsigned long id)
{
	unsigned int slot = id % EHPROF_MAX_OBJECTS;

	mutex_lock(&objects->mutex);
	if (test_bit(slot, objects->store->live)) {
		smp_rmb(); /* pairs with ehprof_objects_add() */
		if (objects->store->slots[slot].id == id)
			return &objects->store->slots[slot];
	}
	mutex_unlock(&objects->mutex);
	return NULL;
}

int ehprof_objects_release(struct ehprof_capture *cap, unsigned long id)
{
	struct ehprof_objects *objects = &cap->objects;
	struct ehprof_object *object = ehprof_objects_lock(objects, id);
	bool many;

	if (!object)
		return -ENOENT;
	raw_spin_lock_irq(&objects->lock);
	hlist_del_rcu(&object->link);
	clear_bit(id % EHPROF_MAX_OBJECTS, objects->store->live);
	raw_spin_unlock_irq(&objects->lock);
	many = ++objects->nr_released >= REAP_BATCH;
	mutex_unlock(&objects->mutex);
	ehprof_sweeper_ask(cap, many ? 0 : HZ);
	return 0;
}

/* Nothing else can reach the object in @slot any more. */
static void free_slot(struct ehprof_capture *cap, unsigned int slot)
{
	struct ehprof_objects *objects = &cap->objects;
	struct ehprof_object_store *store = objects->store;

	mutex_lock(&objects->mutex);
	clear_bit(slot, store->unsettled);
	clear_bit(slot, store->with_path);
	ehprof_tables_drop(cap, &store->slots[slot]);
	mutex_unlock(&objects->mutex);
	ehprof_script_drop(cap, &store->slots[slot]);
	ehprof_files_drop(&store->slots[slot]);

	raw_spin_lock_irq(&objects->lock);
	clear_bit(slot, store->used);
	objects->counted -= objects->counted_uid == store->uids[slot];
	store->uids[slot] = 0;
	WRITE_ONCE(objects->count, objects->count - 1);
	raw_spin_unlock_irq(&objects->lock);
}

void ehprof_objects_reap(struct ehprof_capture *cap)
{
	struct ehprof_objects *objects = &cap->objects;
	DECLARE_BITMAP(dead, EHPROF_MAX_OBJECTS);
	unsigned int slot;

	mutex_lock(&objects->mutex);
	objects->nr_released = 0;
	raw_spin_lock_irq(&objects->lock);
	bitmap_andnot(dead, objects->store->used, objects->store->live,
		      EHPROF_MAX_OBJECTS);
	raw_spin_unlock_irq(&objects->lock);
	mutex_unlock(&objects->mutex);
	if (bitmap_empty(dead, EHPROF_MAX_OBJECTS))
		return;

	synchronize_rcu();
	for_each_set_bit(slot, dead, EHPROF_MAX_OBJECTS)
		free_slot(cap, slot);
}

void ehprof_objects_destroy(struct ehprof_capture *cap)
{
	struct ehprof_object_store *store = cap->objects.store;
	unsigned int slot;

	if (!store)
		return;
	for_each_set_bit(slot, store->used, EHPROF_MAX_OBJECTS)
		free_slot(cap, slot);
	ehprof_free(cap, store, sizeof(*store));
	cap->objects.store = NULL;
}
