// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Hands a DSO's bytes to the reader. An interrupt can only take a reference
 * to the mapped file, which would keep its locks and fail an exec. The worker
 * soon swaps that for a path, which still blocks umount and so expires.
 */
#include "dso/dso_table.h"

#include <linux/highmem.h>

/* How long a path outlasts the last sample, before and after it was opened. */
#define UNOPENED_LIFE (4 * HZ)
#define OPENED_LIFE HZ

void ehprof_dso_file_want(struct ehprof_dso_table *dsos, struct ehprof_dso *dso,
			  struct file *file)
{
	struct ehprof_dso_store *store = dsos->store;

	if (atomic_xchg(&dso->file_ref, EHPROF_FILE_REF_WANTED) !=
	    EHPROF_FILE_REF_NONE)
		return;
	/* The reference is counted before swap_for_path() can drop it. */
	smp_store_release(&dso->file, get_file(file));
	/* Unlike set_bit(), this is ordered after the store. */
	test_and_set_bit(dso - store->slots, store->pending);
	ehprof_deferred_work_ask(dsos->work, EHPROF_JOB_FILES);
}

static void swap_for_path(struct ehprof_dso_table *dsos, struct ehprof_dso *dso)
{
	struct ehprof_dso_store *store = dsos->store;
	struct file *file = xchg(&dso->file, NULL);

	lockdep_assert_held(&dsos->mutex);
	if (!file)
		return;
	dso->path = *file_user_path(file);
	path_get(&dso->path);
	dso->wanted_at = jiffies;
	set_bit(dso - store->slots, store->with_path);
	/* The last fput() leaves its work for later, so this cannot block. */
	fput(file);
	ehprof_deferred_work_sweep(dsos->work, HZ);
}

static bool announce(struct ehprof_dso_table *dsos, struct ehprof_dso *dso)
{
	struct ehprof_dso_notice *notice =
		ehprof_ring_reserve(dsos->reports, sizeof(*notice));

	if (!notice)
		return false;
	*notice = (struct ehprof_dso_notice){
		{ sizeof(*notice), EHPROF_RECORD_DSO }, dso->id
	};
	if (ehprof_ring_commit(dsos->reports, sizeof(*notice), true))
		wake_up_interruptible(&dsos->work->readers);
	return true;
}

void ehprof_dso_file_convert_refs(struct ehprof_dso_table *dsos)
{
	struct ehprof_dso_store *store = dsos->store;
	unsigned int slot;

	mutex_lock(&dsos->mutex);
	for_each_set_bit(slot, store->pending, EHPROF_MAX_DSOS) {
		struct ehprof_dso *dso = &store->slots[slot];

		if (!test_and_clear_bit(slot, store->pending) ||
		    !test_bit(slot, store->live))
			continue;
		swap_for_path(dsos, dso);
		if (!dso->announced)
			dso->announced = announce(dsos, dso);
		if (!dso->announced)
			set_bit(slot, store->pending);
	}
	mutex_unlock(&dsos->mutex);
}

static bool has_expired(struct ehprof_dso *dso)
{
	unsigned long life = dso->opened ? OPENED_LIFE : UNOPENED_LIFE;

	if (atomic_cmpxchg(&dso->file_ref, EHPROF_FILE_REF_WANTED,
			   EHPROF_FILE_REF_IDLE) == EHPROF_FILE_REF_WANTED)
		dso->wanted_at = jiffies;
	return time_after_eq(jiffies, dso->wanted_at + life) &&
	       atomic_cmpxchg(&dso->file_ref, EHPROF_FILE_REF_IDLE,
			      EHPROF_FILE_REF_NONE) == EHPROF_FILE_REF_IDLE;
}

bool ehprof_dso_file_expire(struct ehprof_dso_table *dsos)
{
	struct ehprof_dso_store *store = dsos->store;
	unsigned int slot;

	for_each_set_bit(slot, store->with_path, EHPROF_MAX_DSOS) {
		struct ehprof_dso *dso = &store->slots[slot];
		struct path path = { .dentry = NULL };

		mutex_lock(&dsos->mutex);
		if (has_expired(dso)) {
			swap(path, dso->path);
			clear_bit(slot, store->with_path);
		}
		mutex_unlock(&dsos->mutex);
		if (path.dentry)
			path_put(&path);
	}
	return !bitmap_empty(store->with_path, EHPROF_MAX_DSOS);
}

void ehprof_dso_file_drop(struct ehprof_dso *dso)
{
	might_sleep();
	if (dso->file)
		fput(dso->file);
	if (dso->path.dentry)
		path_put(&dso->path);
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

static int describe(const struct ehprof_dso *dso, struct ehprof_dso_info *info)
{
	memset(info->path, 0, sizeof(info->path));
	info->kind = dso->identity.kind;
	info->isa = dso->owner.isa;
	info->pid = dso->owner.pid;
	info->uid = dso->owner.uid;
	info->gid = dso->owner.gid;
	info->device = dso->device;
	info->protection = dso->identity.protection;
	info->offset = (u64)dso->identity.first_page << PAGE_SHIFT;
	info->inode = dso->identity.inode;
	info->size = dso->identity.size;
	info->ctime_ns = dso->identity.ctime_ns;
	if (!dso->path.dentry)
		return 0;
	return write_path(&dso->path, info->path, sizeof(info->path));
}

/* Unlinking changes the ctime as a rewrite does, but also the link count. */
static bool is_unchanged(const struct ehprof_dso *dso, struct file *file)
{
	const struct inode *inode = ehprof_real_inode(file);
	const struct ehprof_identity *then = &dso->identity;
	struct ehprof_identity now;

	ehprof_identify(inode, then->kind, &now);
	return S_ISREG(inode->i_mode) && now.where == then->where &&
	       now.inode == then->inode && now.generation == then->generation &&
	       now.size == then->size &&
	       ehprof_mtime_ns(inode) == dso->mtime_ns &&
	       (now.ctime_ns == then->ctime_ns || inode->i_nlink != dso->links);
}

static int open_path(const struct ehprof_dso *dso)
{
	struct file *file;
	int fd;

	if (!dso->path.dentry)
		return dso->identity.kind == EHPROF_DSO_VDSO ? -EINVAL :
							       -EAGAIN;
	file = dentry_open(&dso->path,
			   O_RDONLY | O_LARGEFILE | O_NOATIME | O_NONBLOCK,
			   current_cred());
	if (IS_ERR(file))
		return PTR_ERR(file);
	fd = is_unchanged(dso, file) ? get_unused_fd_flags(O_CLOEXEC) : -ESTALE;
	if (fd < 0)
		fput(file);
	else
		fd_install(fd, file);
	return fd;
}

static int verify(const struct ehprof_dso *dso,
		  const struct ehprof_dso_fd *opened)
{
	struct file *file = fget(opened->fd);
	int err;

	if (!file)
		return -EBADF;
	err = is_unchanged(dso, file) ? 0 : -ESTALE;
	fput(file);
	return err;
}

static int read_vdso(const struct ehprof_dso *dso,
		     struct ehprof_vdso_part *part)
{
	unsigned long page = part->offset >> PAGE_SHIFT;
	u8 *bytes;

	if (page >= EHPROF_VDSO_PAGES || !dso->pages[page] ||
	    part->offset % sizeof(part->bytes))
		return -EINVAL;
	bytes = kmap_atomic(dso->pages[page]);
	memcpy(part->bytes, bytes + offset_in_page(part->offset),
	       sizeof(part->bytes));
	kunmap_atomic(bytes);
	return 0;
}

/* A request works on a copy of the DSO, since no file system is called under the mutex. */
int ehprof_dso_file_serve(struct ehprof_dso_table *dsos, unsigned int command,
			  unsigned long id, void *request)
{
	struct ehprof_dso copy, *dso = ehprof_dso_table_lock(dsos, id);
	int result;

	if (!dso)
		return -ENOENT;
	swap_for_path(dsos, dso);
	/* Of an executable, the reader wants only the path. */
	dso->opened |= command == EHPROF_IOC_OPEN ||
		       dso->identity.kind == EHPROF_DSO_EXECUTABLE;
	copy = *dso;
	copy.file = NULL;
	if (copy.path.dentry)
		path_get(&copy.path);
	mutex_unlock(&dsos->mutex);

	if (command == EHPROF_IOC_DESCRIBE)
		result = describe(&copy, request);
	else if (command == EHPROF_IOC_OPEN)
		result = open_path(&copy);
	else if (command == EHPROF_IOC_VERIFY)
		result = verify(&copy, request);
	else
		result = read_vdso(&copy, request);
	ehprof_dso_file_drop(&copy);
	return result;
}
