// SPDX-License-Identifier: GPL-2.0-or-later
/* The unwind data that the reader uploads, evicted when memory runs short. */
#include "capture.h"

#include <linux/rculist.h>

#include "unwind/upload_check.h"

#define MAX_PER_OBJECT 512
/* An eviction waits for a grace period, so it frees this share of the cap. */
#define EVICTION_SHARE 16

struct loaded {
	struct hlist_node link; /* in its object, under RCU */
	u64 span;
	struct ehprof_table table;
	bool used; /* since eviction last passed it */
	struct list_head age;
	struct ehprof_dso *object;
	size_t size;
	struct ehprof_index_entry data[];
};

bool ehprof_tables_find(struct ehprof_dso *object, u64 frame,
			struct ehprof_table *table, s32 *budget)
{
	unsigned int passed = 0;
	struct loaded *loaded;

	hlist_for_each_entry_rcu(loaded, &object->tables, link) {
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
	loaded->object->nr_tables--;
	list_move(&loaded->age, retired);
}

static void free_all(struct ehprof_capture *capture, struct list_head *retired)
{
	struct loaded *loaded, *next;

	list_for_each_entry_safe(loaded, next, retired, age)
		ehprof_free(capture, loaded, loaded->size);
}

static void free_after_walks(struct ehprof_capture *capture,
			     struct list_head *retired)
{
	if (!list_empty(retired)) {
		synchronize_rcu();
		free_all(capture, retired);
	}
}

void ehprof_tables_drop(struct ehprof_capture *capture,
			struct ehprof_dso *object)
{
	struct hlist_node *next;
	struct loaded *loaded;
	LIST_HEAD(retired);

	lockdep_assert_held(&capture->objects.mutex);
	hlist_for_each_entry_safe(loaded, next, &object->tables, link)
		retire(loaded, &retired);
	free_all(capture, &retired);
}

/* Oldest first, but a table that was used gets a second chance. */
void ehprof_tables_make_room(struct ehprof_capture *capture, size_t size)
{
	size_t room =
		capture->config.memory_bytes - atomic_read(&capture->memory);
	struct ehprof_dso_table *objects = &capture->objects;
	unsigned int chances = 4096;
	LIST_HEAD(retired);

	if (room >= size)
		return;
	size += capture->config.memory_bytes / EVICTION_SHARE;
	mutex_lock(&objects->mutex);
	while (room < size && !list_empty(&objects->tables)) {
		struct loaded *oldest =
			list_first_entry(&objects->tables, struct loaded, age);

		if (READ_ONCE(oldest->used) && chances) {
			chances--;
			WRITE_ONCE(oldest->used, false);
			list_move_tail(&oldest->age, &objects->tables);
			continue;
		}
		room += oldest->size;
		retire(oldest, &retired);
		WRITE_ONCE(objects->tables_evicted,
			   objects->tables_evicted + 1);
	}
	mutex_unlock(&objects->mutex);
	free_after_walks(capture, &retired);
}

static int copy_in(void *to, u64 address, size_t size)
{
	if (address != (unsigned long)address ||
	    copy_from_user(to, (const void __user *)(unsigned long)address,
			   size))
		return -EFAULT;
	return 0;
}

static int insert(struct ehprof_capture *capture, u32 id, struct loaded *fresh)
{
	struct ehprof_dso *object =
		ehprof_dso_table_lock(&capture->objects, id);
	struct loaded *loaded, *oldest = NULL;
	LIST_HEAD(retired);
	int err = 0;

	if (!object)
		return -ENOENT;
	hlist_for_each_entry(loaded, &object->tables, link) {
		u64 gap = fresh->table.first_frame - loaded->table.first_frame;

		if (gap < loaded->span || -gap < fresh->span)
			err = -EEXIST;
		oldest = loaded;
	}
	if (!err) {
		if (object->nr_tables == MAX_PER_OBJECT)
			retire(oldest, &retired);
		fresh->object = object;
		object->nr_tables++;
		list_add_tail(&fresh->age, &capture->objects.tables);
		hlist_add_head_rcu(&fresh->link, &object->tables);
	}
	mutex_unlock(&capture->objects.mutex);
	free_after_walks(capture, &retired);
	return err;
}

int ehprof_tables_upload(struct ehprof_capture *capture,
			 const struct ehprof_upload *upload)
{
	size_t index_bytes, size;
	struct loaded *loaded;
	u8 *bytes;
	int err;

	if (!ehprof_upload_is_sane(upload))
		return -EINVAL;
	index_bytes = upload->nr_entries * sizeof(loaded->data[0]);
	size = sizeof(*loaded) + index_bytes + upload->size;
	ehprof_tables_make_room(capture, PAGE_ALIGN(size));
	loaded = ehprof_alloc(capture, size);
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
	err = copy_in(loaded->data, upload->index_address, index_bytes);
	if (!err)
		err = copy_in(bytes, upload->bytes_address, upload->size);
	if (!err && !ehprof_index_is_sane(&loaded->table))
		err = -EINVAL;
	if (!err)
		err = insert(capture, upload->id, loaded);
	if (err)
		ehprof_free(capture, loaded, size);
	return err;
}
