// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Hands an object's bytes to the reader. An interrupt can only take a reference
 * to the mapped file, which would keep its locks and fail an exec. The worker
 * soon swaps that for a path, which still blocks umount and so expires.
 */
#include "capture.h"

#include <linux/cred.h>
#include <linux/dcache.h>
#include <linux/file.h>
#include <linux/highmem.h>

/* How long a path outlasts the last sample, before and after it was opened. */
#define UNOPENED_LIFE (4 * HZ)
#define OPENED_LIFE HZ

void ehprof_files_want(struct ehprof_capture *capture,
		       struct ehprof_dso *object, struct file *file)
{
	struct ehprof_dso_store *store = capture->objects.store;

	if (atomic_xchg(&object->hold, EHPROF_HOLD_WANTED) != EHPROF_HOLD_NONE)
		return;
	/* The reference is counted before swap_for_path() can drop it. */
	smp_store_release(&object->file, get_file(file));
	/* Unlike set_bit(), this is ordered after the store. */
	test_and_set_bit(object - store->slots, store->unsettled);
	ehprof_worker_ask(capture, EHPROF_JOB_FILES);
}

static void swap_for_path(struct ehprof_capture *capture,
			  struct ehprof_dso *object)
{
	struct ehprof_dso_store *store = capture->objects.store;
	struct file *file = xchg(&object->file, NULL);

	lockdep_assert_held(&capture->objects.mutex);
	if (!file)
		return;
	object->path = *file_user_path(file);
	path_get(&object->path);
	object->wanted_at = jiffies;
	set_bit(object - store->slots, store->with_path);
	/* The last fput() leaves its work for later, so this cannot block. */
	fput(file);
	ehprof_sweeper_ask(capture, HZ);
}

static bool announce(struct ehprof_capture *capture, struct ehprof_dso *object)
{
	struct ehprof_dso_notice *notice =
		ehprof_ring_reserve(&capture->reports, sizeof(*notice));

	if (!notice)
		return false;
	notice->record.size = sizeof(*notice);
	notice->record.type = EHPROF_RECORD_DSO;
	notice->record.flags = 0;
	notice->id = object->id;
	notice->reserved = 0;
	if (ehprof_ring_commit(&capture->reports, sizeof(*notice), true))
		wake_up_interruptible(&capture->readers);
	return true;
}

void ehprof_files_settle(struct ehprof_capture *capture)
{
	struct ehprof_dso_store *store = capture->objects.store;
	unsigned int slot;

	mutex_lock(&capture->objects.mutex);
	for_each_set_bit(slot, store->unsettled, EHPROF_MAX_DSOS) {
		struct ehprof_dso *object = &store->slots[slot];

		if (!test_and_clear_bit(slot, store->unsettled) ||
		    !test_bit(slot, store->live))
			continue;
		swap_for_path(capture, object);
		if (!object->announced)
			object->announced = announce(capture, object);
		if (!object->announced)
			set_bit(slot, store->unsettled);
	}
	mutex_unlock(&capture->objects.mutex);
}

static bool has_expired(struct ehprof_dso *object)
{
	unsigned long life = object->opened ? OPENED_LIFE : UNOPENED_LIFE;

	if (atomic_cmpxchg(&object->hold, EHPROF_HOLD_WANTED,
			   EHPROF_HOLD_IDLE) == EHPROF_HOLD_WANTED)
		object->wanted_at = jiffies;
	return time_after_eq(jiffies, object->wanted_at + life) &&
	       atomic_cmpxchg(&object->hold, EHPROF_HOLD_IDLE,
			      EHPROF_HOLD_NONE) == EHPROF_HOLD_IDLE;
}

bool ehprof_files_expire(struct ehprof_capture *capture)
{
	struct ehprof_dso_store *store = capture->objects.store;
	unsigned int slot;

	for_each_set_bit(slot, store->with_path, EHPROF_MAX_DSOS) {
		struct ehprof_dso *object = &store->slots[slot];
		struct path path = { .dentry = NULL };

		mutex_lock(&capture->objects.mutex);
		if (has_expired(object)) {
			swap(path, object->path);
			clear_bit(slot, store->with_path);
		}
		mutex_unlock(&capture->objects.mutex);
		if (path.dentry)
			path_put(&path);
	}
	return !bitmap_empty(store->with_path, EHPROF_MAX_DSOS);
}

void ehprof_files_drop(struct ehprof_dso *object)
{
	if (object->file)
		fput(object->file);
	if (object->path.dentry)
		path_put(&object->path);
}

/* Copies an object, with a reference to its path if it has one. */
static int snapshot(struct ehprof_capture *capture, unsigned long id,
		    bool opening, struct ehprof_dso *copy)
{
	struct ehprof_dso *object =
		ehprof_dso_table_lock(&capture->objects, id);

	if (!object)
		return -ENOENT;
	swap_for_path(capture, object);
	/* Of an executable, the reader wants only the path. */
	object->opened |= opening ||
			  object->identity.kind == EHPROF_DSO_EXECUTABLE;
	*copy = *object;
	copy->file = NULL;
	if (copy->path.dentry)
		path_get(&copy->path);
	mutex_unlock(&capture->objects.mutex);
	return 0;
}

static int write_path(const struct path *path, char *out, size_t size)
{
	char *page = kmalloc(PATH_MAX, GFP_KERNEL | __GFP_NOWARN), *text;
	size_t length;

	if (!page)
		return -ENOMEM;
	text = d_path(path, page, PATH_MAX);
	if (!IS_ERR(text)) {
		length = strlen(text);
		memcpy(out, text + length - min(length, size - 1),
		       min(length, size - 1));
	}
	kfree(page);
	return 0;
}

int ehprof_files_describe(struct ehprof_capture *capture,
			  struct ehprof_dso_info *info)
{
	struct ehprof_dso object;
	int err = snapshot(capture, info->id, false, &object);

	if (err)
		return err;
	memset(info, 0, sizeof(*info));
	info->id = object.id;
	info->kind = object.identity.kind;
	info->isa = object.isa;
	info->pid = object.pid;
	info->uid = object.uid;
	info->gid = object.gid;
	info->device = object.device;
	info->protection = object.identity.protection;
	info->offset = (u64)object.identity.first_page << PAGE_SHIFT;
	info->inode = object.identity.inode;
	info->size = object.identity.size;
	info->ctime_ns = object.identity.ctime_ns;
	if (object.path.dentry)
		err = write_path(&object.path, info->path, sizeof(info->path));
	ehprof_files_drop(&object);
	return err;
}

/* Unlinking changes the ctime as a rewrite does, but also the link count. */
static bool is_unchanged(const struct ehprof_dso *object, struct file *file)
{
	const struct inode *inode = d_real_inode(file->f_path.dentry);
	const struct ehprof_identity *then = &object->identity;
	struct ehprof_identity now;

	ehprof_identify(inode, then->kind, &now);
	return S_ISREG(inode->i_mode) && now.where == then->where &&
	       now.inode == then->inode && now.generation == then->generation &&
	       now.size == then->size &&
	       ehprof_mtime_ns(inode) == object->mtime_ns &&
	       (now.ctime_ns == then->ctime_ns ||
		inode->i_nlink != object->links);
}

static int open_path(const struct ehprof_dso *object)
{
	struct file *file;
	int fd;

	file = dentry_open(&object->path,
			   O_RDONLY | O_LARGEFILE | O_NOATIME | O_NONBLOCK,
			   current_cred());
	if (IS_ERR(file))
		return PTR_ERR(file);
	fd = is_unchanged(object, file) ? get_unused_fd_flags(O_CLOEXEC) :
					  -ESTALE;
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

int ehprof_files_open(struct ehprof_capture *capture, unsigned long id)
{
	struct ehprof_dso object;
	int result = snapshot(capture, id, true, &object);

	if (result)
		return result;
	if (object.identity.kind == EHPROF_DSO_VDSO)
		result = -EINVAL;
	else
		result = object.path.dentry ? open_path(&object) : -EAGAIN;
	ehprof_files_drop(&object);
	return result;
}

int ehprof_files_verify(struct ehprof_capture *capture, u32 id, unsigned int fd)
{
	struct ehprof_dso object;
	struct file *file;
	int err = snapshot(capture, id, false, &object);

	if (err)
		return err;
	file = fget(fd);
	if (file) {
		err = is_unchanged(&object, file) ? 0 : -ESTALE;
		fput(file);
	} else {
		err = -EBADF;
	}
	ehprof_files_drop(&object);
	return err;
}

int ehprof_files_read_image(struct ehprof_capture *capture,
			    const struct ehprof_buffer *buffer)
{
	u8 __user *out = (u8 __user *)(unsigned long)buffer->address;
	struct ehprof_dso object;
	unsigned int i, done = 0;
	void *bounce, *bytes;
	int err = snapshot(capture, buffer->id, false, &object);

	if (err)
		return err;
	ehprof_files_drop(&object);
	if (object.identity.kind != EHPROF_DSO_VDSO ||
	    buffer->address != (unsigned long)buffer->address)
		return -EINVAL;
	/* Hardened kernels refuse to copy their own text to user space. */
	bounce = kmalloc(PAGE_SIZE, GFP_KERNEL | __GFP_NOWARN);
	if (!bounce)
		return -ENOMEM;
	for (i = 0; i < EHPROF_IMAGE_PAGES && object.pages[i] && !err; i++) {
		size_t size = min_t(size_t, PAGE_SIZE, buffer->size - done);

		bytes = kmap_atomic(object.pages[i]);
		memcpy(bounce, bytes, size);
		kunmap_atomic(bytes);
		if (copy_to_user(out + done, bounce, size))
			err = -EFAULT;
		done += size;
	}
	kfree(bounce);
	return err ?: done;
}
