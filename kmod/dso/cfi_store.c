// SPDX-License-Identifier: GPL-2.0-or-later
/* The unwind data that the reader uploads, evicted when memory runs short. */
#include "dso/dso_table.h"

#include "ehprof/unwind/interp_walk.h"
#include "unwind/upload_check.h"

#define MAX_PER_DSO 512
/* An eviction waits for a grace period, so it frees this share of the limit. */
#define EVICTION_SHARE 16
#define MAX_SECOND_CHANCES 4096
/* A fork has the same key, as it has the same interpreter. */
#define NOTE_KEY(mm) (READ_ONCE((mm)->start_stack) ^ READ_ONCE((mm)->end_code))

struct loaded {
	struct hlist_node link; /* in its DSO, under RCU */
	u64 span;
	struct ehprof_table table;
	bool used; /* since eviction last passed it */
	struct list_head age;
	struct ehprof_dso *dso;
	size_t size;
	struct ehprof_index_entry data[];
};

bool ehprof_cfi_store_find(struct ehprof_dso *dso, u64 frame,
			   struct ehprof_table *table, s32 *budget)
{
	unsigned int passed = 0;
	struct loaded *loaded;

	ehprof_assert(rcu_read_lock_held());
	hlist_for_each_entry_rcu(loaded, &dso->tables, link) {
		if (frame - loaded->table.first_frame < loaded->span) {
			if (!READ_ONCE(loaded->used))
				WRITE_ONCE(loaded->used, true);
			*table = loaded->table;
			break;
		}
		passed++;
	}
	*budget -= passed / 4;
	return loaded;
}

static void retire(struct loaded *loaded, struct list_head *retired)
{
	hlist_del_rcu(&loaded->link);
	loaded->dso->nr_tables--;
	list_move(&loaded->age, retired);
}

/* An unwind can still be reading one of them. */
static void free_retired(struct ehprof_dso_table *dsos,
			 struct list_head *retired)
{
	struct loaded *loaded, *next;

	if (!list_empty(retired))
		synchronize_rcu();
	list_for_each_entry_safe(loaded, next, retired, age)
		ehprof_mem_free(dsos->mem, loaded, loaded->size);
}

void ehprof_cfi_store_drop(struct ehprof_dso_table *dsos,
			   struct ehprof_dso *dso)
{
	struct hlist_node *next;
	struct loaded *loaded;

	lockdep_assert_held(&dsos->mutex);
	hlist_for_each_entry_safe(loaded, next, &dso->tables, link) {
		list_del(&loaded->age);
		ehprof_mem_free(dsos->mem, loaded, loaded->size);
	}
	ehprof_mem_free(dsos->mem, dso->layout, sizeof(*dso->layout));
}

/* Oldest first, but a table that was used gets a second chance. */
void ehprof_cfi_store_make_room(struct ehprof_dso_table *dsos, size_t size)
{
	size_t room = dsos->mem->limit - READ_ONCE(dsos->mem->used);
	unsigned int chances = MAX_SECOND_CHANCES;
	LIST_HEAD(retired);

	might_sleep();
	if (room >= size)
		return;
	size += dsos->mem->limit / EVICTION_SHARE;
	mutex_lock(&dsos->mutex);
	while (room < size && !list_empty(&dsos->tables)) {
		struct loaded *oldest =
			list_first_entry(&dsos->tables, struct loaded, age);

		if (READ_ONCE(oldest->used) && chances) {
			chances--;
			WRITE_ONCE(oldest->used, false);
			list_move_tail(&oldest->age, &dsos->tables);
			continue;
		}
		room += oldest->size;
		retire(oldest, &retired);
		WRITE_ONCE(dsos->tables_evicted, dsos->tables_evicted + 1);
	}
	mutex_unlock(&dsos->mutex);
	free_retired(dsos, &retired);
}

static bool copy_in(void *to, u64 address, size_t size)
{
	return address == (unsigned long)address &&
	       !copy_from_user(to, (void __user *)(unsigned long)address, size);
}

static int insert(struct ehprof_dso_table *dsos, u32 id, struct loaded *fresh)
{
	struct ehprof_dso *dso = ehprof_dso_table_lock(dsos, id);
	struct loaded *loaded, *oldest = NULL;
	LIST_HEAD(retired);
	int err = 0;

	if (!dso)
		return -ENOENT;
	hlist_for_each_entry(loaded, &dso->tables, link) {
		u64 gap = fresh->table.first_frame - loaded->table.first_frame;

		if (gap < loaded->span || -gap < fresh->span)
			err = -EEXIST;
		oldest = loaded;
	}
	if (!err) {
		if (dso->nr_tables == MAX_PER_DSO)
			retire(oldest, &retired);
		fresh->dso = dso;
		dso->nr_tables++;
		list_add_tail(&fresh->age, &dsos->tables);
		hlist_add_head_rcu(&fresh->link, &dso->tables);
	}
	mutex_unlock(&dsos->mutex);
	free_retired(dsos, &retired);
	return err;
}

int ehprof_cfi_store_upload(struct ehprof_dso_table *dsos,
			    const struct ehprof_upload *upload)
{
	size_t index_bytes, size;
	struct loaded *loaded;
	int err = -EINVAL;
	u8 *bytes;

	if (!ehprof_upload_is_sane(upload))
		return -EINVAL;
	index_bytes = upload->nr_entries * sizeof(loaded->data[0]);
	size = sizeof(*loaded) + index_bytes + upload->size;
	ehprof_cfi_store_make_room(dsos, PAGE_ALIGN(size));
	loaded = ehprof_mem_alloc(dsos->mem, size);
	if (IS_ERR(loaded))
		return PTR_ERR(loaded);

	bytes = (u8 *)loaded->data + index_bytes;
	loaded->size = size;
	loaded->span = upload->end - upload->start;
	loaded->table.first_frame = EHPROF_FRAME(upload->id, upload->start);
	loaded->table.index = loaded->data;
	loaded->table.bytes = bytes;
	loaded->table.nr_entries = upload->nr_entries;
	loaded->table.size = upload->size;
	if (!copy_in(loaded->data, upload->index_address, index_bytes) ||
	    !copy_in(bytes, upload->bytes_address, upload->size))
		err = -EFAULT;
	else if (ehprof_index_is_sane(&loaded->table))
		err = insert(dsos, upload->id, loaded);
	if (err)
		ehprof_mem_free(dsos->mem, loaded, size);
	return err;
}

/* A layout is set once, and lives as long as its DSO. */
int ehprof_cfi_store_attach(struct ehprof_dso_table *dsos,
			    const struct ehprof_interp_layout *layout)
{
	struct ehprof_dso *dso;
	struct ehprof_interp_layout *copy;
	int err = -ENOENT;

	if (!ehprof_interp_is_valid(layout))
		return -EINVAL;
	ehprof_cfi_store_make_room(dsos, PAGE_SIZE);
	copy = ehprof_mem_alloc(dsos->mem, sizeof(*copy));
	if (IS_ERR(copy))
		return PTR_ERR(copy);
	*copy = *layout;

	dso = ehprof_dso_table_lock(dsos, layout->id);
	if (dso) {
		err = dso->layout ? -EEXIST : 0;
		if (!err) /* pairs with the two functions below */
			smp_store_release(&dso->layout, copy);
		mutex_unlock(&dsos->mutex);
	}
	if (err)
		ehprof_mem_free(dsos->mem, copy, sizeof(*copy));
	return err;
}

bool ehprof_note_interp(struct ehprof_dso_store *store, struct mm_struct *mm,
			const struct ehprof_exec_mapping *mapping)
{
	struct ehprof_dso *dso = mapping->dso;
	struct ehprof_interp_note note = { NOTE_KEY(mm) };

	if (!dso || !smp_load_acquire(&dso->layout)) /* pairs with attaching */
		return false;
	note.id = dso->id;
	note.anchor = ehprof_interp_anchor(dso->layout, mapping);
	if (note.anchor)
		store->notes[hash_long(note.key, EHPROF_NOTE_BITS)] = note;
	return note.anchor;
}

const struct ehprof_interp_layout *
ehprof_noted_interp(struct ehprof_dso_store *store, u64 *anchor)
{
	unsigned long key = NOTE_KEY(current->mm);
	const struct ehprof_interp_note *note =
		&store->notes[hash_long(key, EHPROF_NOTE_BITS)];
	unsigned long id = READ_ONCE(note->id), slot = id % EHPROF_MAX_DSOS;

	*anchor = READ_ONCE(note->anchor);
	if (READ_ONCE(note->key) != key || !test_bit(slot, store->live))
		return NULL;
	smp_rmb(); /* pairs with ehprof_dso_table_add() */
	if (store->slots[slot].id != id)
		return NULL;
	return smp_load_acquire(&store->slots[slot].layout); /* as above */
}
