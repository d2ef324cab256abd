// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A handle keeps a file readable after its deletion or its container's end. It also
 * blocks umount, so it lasts only a moment past the last sample.
 */
#include "recorder/perf/mapped_files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>

#include "ehprof/records.h"
#include "util/clock.h"
#include "util/file_rights.h"
#include "util/text.h"

#define MAX_HANDLES 1024
#define HANDLE_IDLE_NS (2 * NS_PER_SECOND)
/* A stack copy that waits for unwind tables may still come to need the file. */
#define FILE_IDLE_NS (150 * NS_PER_SECOND)
/* Past so many, a file that nothing has mapped goes with its handle. */
#define MANY_FILES 8192

static bool is_same(const struct map_slot *slot, const void *wanted)
{
	const struct mapped_file *a = slot->pointer, *b = wanted;

	return a->place.offset == b->place.offset &&
	       a->place.device == b->place.device &&
	       a->place.inode == b->place.inode &&
	       !memcmp(&a->version, &b->version, sizeof(a->version)) &&
	       !strcmp(a->place.path, b->place.path);
}

/*
 * Whether a process that has the file mapped runs what it holds now. After a copy-up
 * in an overlay, which has no block device, it keeps running the old bytes.
 */
static bool follows_changes(const struct mapped_file *file)
{
	return major(file->place.device);
}

static void give_id(struct mapped_files *files, struct mapped_file *file)
{
	do
		files->last_id = files->last_id % EHPROF_MAX_DSO_ID + 1;
	while (map_get(&files->by_id, files->last_id));
	file->id = files->last_id;
	map_put(&files->by_id, file->id, file);
}

struct mapped_file *mapped_files_add(struct mapped_files *files,
				     struct file_lookup *lookup)
{
	struct mapped_file wanted = { .place = lookup->place, .handle = -1 };
	bool is_done = lookup->lookup.is_done;
	struct mapped_file *file;
	struct map_slot *slot;

	if (is_done)
		wanted.version = lookup->version;
	wanted.hash = hash_bytes(wanted.place.path, strlen(wanted.place.path),
				 wanted.version.ctime_ns);
	slot = map_slot_for(&files->by_version, wanted.hash, is_same, &wanted);
	if (!slot->pointer) {
		slot->pointer = file = xmemdup(&wanted, sizeof(wanted));
		file->place.path = xstrdup(wanted.place.path);
		if (is_done && lookup->bytes.size)
			buf_add(&file->bytes, lookup->bytes.data,
				lookup->bytes.size);
		give_id(files, file);
	}
	file = slot->pointer;
	file->used_ns = clock_monotonic_ns();
	file->is_stale = !is_done ||
			 (!file->version.size && follows_changes(file));
	if (files->takes_handles && is_done && lookup->handle >= 0 &&
	    file->handle < 0 && files->nr_handles < MAX_HANDLES) {
		file->handle = take_fd(&lookup->handle);
		files->nr_handles++;
	}
	return mapped_file_get(file);
}

/* The last reference to a deleted file or a lazily unmounted one can wait. */
struct closing {
	struct lookup lookup;
	VEC(int) handles;
};

static void close_handles(struct lookup *lookup)
{
	struct closing *self = (void *)lookup;

	vec_for_each(handle, &self->handles)
		close_at(handle);
	vec_free(&self->handles);
}

static void free_file(struct mapped_file *file)
{
	close_at(&file->handle);
	buf_free(&file->bytes);
	free(file->place.path);
	free(file);
}

void mapped_files_sweep(struct mapped_files *files, uint64_t now_ns)
{
	struct closing closing = { { .run = close_handles,
				     .clear = close_handles,
				     .key = UINT64_MAX } };
	uint64_t idle_ns = files->by_id.count > MANY_FILES ? HANDLE_IDLE_NS :
							     FILE_IDLE_NS;
	AUTO_VEC VEC(struct mapped_file *) gone = { 0 };

	map_for_each(slot, &files->by_id) {
		struct mapped_file *file = slot->pointer;

		if (file->handle >= 0 &&
		    now_ns > file->used_ns + HANDLE_IDLE_NS)
			vec_push(&closing.handles, take_fd(&file->handle));
		if (!file->references && !file->is_described &&
		    now_ns > file->used_ns + idle_ns)
			vec_push(&gone, file);
	}
	vec_for_each(file, &gone) {
		map_remove(&files->by_id, (*file)->id);
		map_remove_slot(&files->by_version,
				map_find(&files->by_version, (*file)->hash,
					 is_same, *file));
		free_file(*file);
	}
	files->nr_handles -= closing.handles.count;
	if (closing.handles.count)
		lookups_detach(files->lookups,
			       xmemdup(&closing, sizeof(closing)));
}

void mapped_files_free(struct mapped_files *files)
{
	map_for_each(slot, &files->by_id)
		free_file(slot->pointer);
	map_free(&files->by_id);
	map_free(&files->by_version);
}

static struct mapped_file *find(struct mapped_files *files, uint32_t id)
{
	errno = ENOENT;
	return map_get(&files->by_id, id);
}

int mapped_files_describe(struct mapped_files *files,
			  struct ehprof_dso_info *info)
{
	struct mapped_file *file = find(files, info->id);

	if (!file)
		return -1;
	file->is_described = true;
	*info = (struct ehprof_dso_info){
		.id = file->id,
		.kind = code_place_is_vdso(&file->place) ? EHPROF_DSO_VDSO :
							   EHPROF_DSO_FILE,
		.isa = file->isa,
		.pid = (uint32_t)file->user.pid,
		.uid = file->user.uid,
		.gid = file->user.gid,
		.device = (uint32_t)file->place.device,
		.protection = PROT_READ | PROT_EXEC,
		.offset = file->place.offset,
		.inode = file->place.inode,
		.size = file->version.size,
		.ctime_ns = file->version.ctime_ns,
	};
	text_copy(info->path, sizeof(info->path), file->place.path, SIZE_MAX);
	return 0;
}

int mapped_files_verify(struct mapped_files *files, uint32_t id, int fd)
{
	struct mapped_file *file;
	struct file_version now;
	struct stat status;

	{
		UNLOCKED(files->lookups->pool.lock);

		if (fstat(fd, &status))
			return -1;
	}
	file = find(files, id);
	if (!file)
		return -1;
	now = file_version_of(&status);
	/* Deleting a file changes its ctime, and it then keeps its bytes. */
	if (!status.st_nlink &&
	    (uint64_t)status.st_mtime <= file->version.ctime_ns / NS_PER_SECOND)
		now.ctime_ns = file->version.ctime_ns;
	if (!memcmp(&now, &file->version, sizeof(now)))
		return 0;
	file->is_stale = follows_changes(file);
	errno = ESTALE;
	return -1;
}

/* Takes @handle, which may be -1. */
static int open_place(const struct code_place *place, int handle)
{
	struct stat status;
	int fd, code = ESTALE;

	if (handle < 0)
		handle = code_place_open(place, &status);
	fd = handle < 0 ? -1 :
			  file_rights_reopen(handle,
					     O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (handle >= 0)
		code = errno;
	close_at(&handle);
	errno = code;
	return fd;
}

int mapped_files_open(struct mapped_files *files, uint32_t id)
{
	struct mapped_file *file = find(files, id);
	AUTO_FREE char *path = NULL;
	struct code_place place;
	int fd;

	if (!file || !file->version.size)
		return -1;
	place = file->place;
	place.path = path = xstrdup(place.path);
	fd = file->handle < 0 ? -1 : fcntl(file->handle, F_DUPFD_CLOEXEC, 3);
	{
		UNLOCKED(files->lookups->pool.lock);

		fd = open_place(&place, fd);
	}
	if (fd < 0 || !mapped_files_verify(files, id, fd))
		return fd;
	UNLOCKED(files->lookups->pool.lock);

	close_at(&fd);
	errno = ESTALE;
	return -1;
}

void mapped_files_release(struct mapped_files *files, uint32_t id)
{
	struct mapped_file *file = find(files, id);

	if (!file)
		return;
	map_remove(&files->by_id, id);
	file->is_described = false;
	give_id(files, file);
}

int mapped_files_read_vdso(struct mapped_files *files, uint32_t id, void *out,
			   uint32_t room)
{
	const struct mapped_file *file = find(files, id);

	if (!file)
		return -1;
	room = (uint32_t)MIN(room, file->bytes.size);
	memcpy(out, buf_text(&file->bytes), room);
	return (int)room;
}
