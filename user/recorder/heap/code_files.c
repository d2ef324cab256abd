// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A path may be a process's invention, so it is opened with that process's rights.
 * Only a mapping that the kernel has listed is opened through /proc.
 */
#include "recorder/heap/code_files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ehprof/records.h"
#include "util/clock.h"
#include "util/file_rights.h"
#include "util/open_in_root.h"
#include "util/text.h"
#include "util/thread.h"

/* The recorder releases the least used well before this. */
#define MAX_FILES (4 * EHPROF_MAX_DSOS)

struct code_file {
	uint32_t id, kind, isa;
	uint64_t hash;
	/* Of the latest sample, whose process is the likeliest to be alive. */
	struct process_user user;
	struct code_mapping mapping;
};

static struct file_version version_of(const struct stat *status)
{
	return (struct file_version){
		status->st_dev, status->st_ino, (uint64_t)status->st_size,
		(uint64_t)status->st_ctim.tv_sec * NS_PER_SECOND +
			(uint64_t)status->st_ctim.tv_nsec
	};
}

/* Such a link leads to a deleted file too. No device is opened. */
static int open_link(const char *path, uint64_t inode, struct stat *status)
{
	AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);

	if (handle < 0 || fstat(handle, status) || !S_ISREG(status->st_mode) ||
	    status->st_ino != inode)
		return -1;
	return file_rights_reopen(handle, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
}

/* The device is not compared, as btrfs and overlays list another than they report. */
static int open_mapped(const struct code_mapping *mapping,
		       const struct process_user *user, struct stat *status)
{
	AUTO_FREE char *range =
		xasprintf("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, user->pid,
			  mapping->start, mapping->end);
	AUTO_FREE char *program = xasprintf("/proc/%d/exe", user->pid);
	AUTO_FREE char *root = xasprintf("/proc/%d/root", user->pid);
	/* After a chroot, the kernel gives paths from the reader's own root. */
	const char *roots[] = { root, "/" };
	int fd = -1;

	if (mapping->is_confirmed)
		fd = open_link(range, mapping->inode, status);
	if (mapping->is_confirmed && fd < 0)
		fd = open_link(program, mapping->inode, status);
	for (size_t i = 0; fd < 0 && i < ARRAY_SIZE(roots); i++) {
		AUTO_BUF struct buf resolved = { 0 };

		fd = open_in_root_as(user, roots[i], mapping->path, status,
				     &resolved);
		if (fd >= 0 && status->st_ino != mapping->inode)
			close_at(&fd);
	}
	return fd;
}

static bool is_same(const struct map_slot *slot, const void *wanted)
{
	const struct code_file *a = slot->pointer, *b = wanted;

	return a->kind == b->kind && a->isa == b->isa &&
	       a->user.uid == b->user.uid &&
	       a->mapping.inode == b->mapping.inode &&
	       !memcmp(&a->mapping.version, &b->mapping.version,
		       sizeof(a->mapping.version)) &&
	       !strcmp(a->mapping.path, b->mapping.path);
}

static uint32_t find_id(struct code_files *files, struct code_file *wanted)
{
	struct code_file *file;
	struct map_slot *slot;
	LOCKED(&files->lock);

	wanted->hash = hash_bytes(wanted->mapping.path,
				  strlen(wanted->mapping.path),
				  wanted->mapping.version.ctime_ns);
	slot = map_find(&files->by_version, wanted->hash, is_same, wanted);
	if (slot) {
		file = slot->pointer;
		file->user = wanted->user;
		wanted->mapping.path = file->mapping.path;
		file->mapping = wanted->mapping;
		return file->id;
	}
	if (files->by_id.count >= MAX_FILES)
		return 0;
	do
		files->last_id = files->last_id % EHPROF_MAX_DSO_ID + 1;
	while (map_get(&files->by_id, files->last_id));
	file = xmemdup(wanted, sizeof(*wanted));
	file->id = files->last_id;
	file->mapping.path = xstrdup(wanted->mapping.path);
	map_add(&files->by_version, file->hash)->pointer = file;
	map_put(&files->by_id, file->id, file);
	vec_push(&files->unannounced, file->id);
	return file->id;
}

uint32_t code_files_id(struct code_files *files, struct code_mapping *mapping,
		       const struct process_user *user, uint32_t isa)
{
	if (!mapping->has_version) {
		struct stat status;
		AUTO_CLOSE int fd = open_mapped(mapping, user, &status);

		if (fd >= 0)
			mapping->version = version_of(&status);
		mapping->has_version = true;
	}
	return find_id(files, &(struct code_file){ .kind = EHPROF_DSO_FILE,
						   .isa = isa,
						   .user = *user,
						   .mapping = *mapping });
}

uint32_t code_files_name_id(struct code_files *files, const char *path)
{
	return find_id(files,
		       &(struct code_file){ .kind = EHPROF_DSO_EXECUTABLE,
					    .mapping.path = (char *)path });
}

uint32_t code_files_next_new(struct code_files *files)
{
	LOCKED(&files->lock);

	return files->unannounced.count ?
		       files->unannounced.items[--files->unannounced.count] :
		       0;
}

/* The caller frees the copy's path. */
static bool copy_file(struct code_files *files, uint32_t id,
		      struct code_file *copy)
{
	LOCKED(&files->lock);
	const struct code_file *file = map_get(&files->by_id, id);

	errno = ENOENT;
	if (!file)
		return false;
	*copy = *file;
	copy->mapping.path = xstrdup(file->mapping.path);
	return true;
}

int code_files_describe(struct code_files *files, struct ehprof_dso_info *info)
{
	struct code_file file;

	if (!copy_file(files, info->id, &file))
		return -1;
	*info = (struct ehprof_dso_info){
		.id = file.id,
		.kind = file.kind,
		.isa = file.isa,
		.pid = (uint32_t)file.user.pid,
		.uid = file.user.uid,
		.gid = file.user.gid,
		.device = (uint32_t)file.mapping.version.device,
		.protection = PROT_READ | PROT_EXEC,
		.offset = file.mapping.offset,
		.inode = file.mapping.inode,
		.size = file.mapping.version.size,
		.ctime_ns = file.mapping.version.ctime_ns,
	};
	text_copy(info->path, sizeof(info->path), file.mapping.path, SIZE_MAX);
	free(file.mapping.path);
	return 0;
}

int code_files_verify(struct code_files *files, uint32_t id, int fd)
{
	struct file_version now;
	struct code_file file;
	struct stat status;

	if (fstat(fd, &status) || !copy_file(files, id, &file))
		return -1;
	free(file.mapping.path);
	now = version_of(&status);
	/* Deleting a file changes its ctime, and it then keeps its bytes. */
	if (!status.st_nlink)
		now.ctime_ns = file.mapping.version.ctime_ns;
	errno = ESTALE;
	return memcmp(&now, &file.mapping.version, sizeof(now)) ? -1 : 0;
}

int code_files_open(struct code_files *files, uint32_t id)
{
	struct code_file file;
	struct stat status;
	int fd;

	if (!copy_file(files, id, &file))
		return -1;
	fd = open_mapped(&file.mapping, &file.user, &status);
	free(file.mapping.path);
	if (fd >= 0 && code_files_verify(files, id, fd))
		close_at(&fd);
	errno = ESTALE;
	return fd;
}

static void free_file(struct code_file *file)
{
	free(file->mapping.path);
	free(file);
}

void code_files_release(struct code_files *files, uint32_t id)
{
	LOCKED(&files->lock);
	struct code_file *file = map_get(&files->by_id, id);

	if (!file)
		return;
	map_remove(&files->by_id, id);
	map_remove_slot(&files->by_version,
			map_find(&files->by_version, file->hash, is_same,
				 file));
	free_file(file);
}

void code_files_free(struct code_files *files)
{
	map_for_each(slot, &files->by_id)
		free_file(slot->pointer);
	map_free(&files->by_id);
	map_free(&files->by_version);
	vec_free(&files->unannounced);
}
