// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * perf gives a path and an inode, and no reference. So whatever is found counts only
 * if it is that inode, and has not changed since it was mapped.
 */
#include "recorder/perf/file_lookup.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/file_rights.h"
#include "util/map.h"
#include "util/open_in_root.h"
#include "util/text.h"

#define MAX_VDSO_BYTES (512U << 10)
#define MAX_OWN_MAPS_BYTES (16 << 20)

bool code_place_is_vdso(const struct code_place *place)
{
	return !strcmp(place->path, "[vdso]") ||
	       !strcmp(place->path, "[sigpage]");
}

struct file_version file_version_of(const struct stat *status)
{
	return (struct file_version){
		status->st_dev, status->st_ino, (uint64_t)status->st_size,
		(uint64_t)status->st_ctim.tv_sec * NS_PER_SECOND +
			(uint64_t)status->st_ctim.tv_nsec
	};
}

/* O_PATH opens no device, so any path may be tried. */
static int try_path(const struct code_place *place, const char *path,
		    bool is_kernels_link, struct stat *status)
{
	AUTO_CLOSE int handle = open(path, O_PATH | O_CLOEXEC);

	if (handle < 0 || fstat(handle, status) || !S_ISREG(status->st_mode) ||
	    status->st_ino != place->inode ||
	    (!is_kernels_link && status->st_dev != place->device))
		return -1;
	return take_fd(&handle);
}

/*
 * btrfs and overlays list another device than they report, and old kernels give no
 * inode. The path is then all that there is, so it gets its process's rights.
 */
static int try_as_user(const struct code_place *place, const char *root,
		       struct stat *status)
{
	const char *roots[] = { root, "/" };
	struct process_user user;

	if (!process_user_read((pid_t)place->tid, &user))
		user = geteuid() ? (struct process_user){ 0, geteuid(),
							  getegid() } :
				   PROCESS_USER_ANYONE;
	for (size_t i = 0; i < ARRAY_SIZE(roots); i++) {
		AUTO_BUF struct buf resolved = { 0 };
		AUTO_CLOSE int fd = open_in_root_as(
			&user, roots[i], place->path, status, &resolved);

		if (fd >= 0 &&
		    (!place->inode || (status->st_ino == place->inode &&
				       !major(status->st_dev))))
			return file_rights_reopen(fd, O_PATH | O_CLOEXEC);
	}
	return -1;
}

int code_place_open(const struct code_place *place, struct stat *status)
{
	AUTO_FREE char *range = xasprintf("/proc/%u/map_files/%" PRIx64
					  "-%" PRIx64,
					  place->tid, place->start, place->end);
	AUTO_FREE char *program = xasprintf("/proc/%u/exe", place->tid);
	AUTO_FREE char *root = xasprintf("/proc/%u/root", place->tid);
	AUTO_FREE char *in_root = xasprintf("%s%s", root, place->path);
	const char *paths[] = { range, program, in_root, place->path };

	for (size_t i = 0; place->inode && i < ARRAY_SIZE(paths); i++) {
		int handle = try_path(place, paths[i], i < 2, status);

		if (handle >= 0)
			return handle;
	}
	return try_as_user(place, root, status);
}

/* A deletion leaves the bytes alone, and a time in the future is another clock's. */
static bool has_changed_since(const struct stat *status, uint64_t mapped_ns)
{
	uint64_t changed_ns = file_version_of(status).ctime_ns;

	if (!status->st_nlink)
		changed_ns = (uint64_t)status->st_mtim.tv_sec * NS_PER_SECOND +
			     (uint64_t)status->st_mtim.tv_nsec;
	return mapped_ns && changed_ns > mapped_ns &&
	       changed_ns <= clock_wall_ns();
}

static struct buf own_vdso, own_signal_page;

static void copy_own_pages(void)
{
	AUTO_BUF struct buf text = { 0 };
	struct maps_line line;

	error_free(file_read("/proc/self/maps", MAX_OWN_MAPS_BYTES, &text));
	for (char *at = text.data; at && maps_line_next(&at, &line);)
		if (line.rights[0] == 'r' &&
		    code_place_is_vdso(
			    &(struct code_place){ .path = (char *)line.path }))
			buf_add(line.path[1] == 'v' ? &own_vdso :
						      &own_signal_page,
				(const void *)(uintptr_t)line.start,
				(size_t)(line.end - line.start));
}

/* Tasks of the reader's word size have the reader's vDSO, which outlasts them. */
static void read_vdso(struct file_lookup *self)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	const struct code_place *place = &self->place;
	const struct buf *own = place->path[1] == 'v' ? &own_vdso :
							&own_signal_page;
	size_t size = (size_t)MIN(place->end - place->start, MAX_VDSO_BYTES);
	AUTO_FREE char *path = xasprintf("/proc/%u/mem", place->tid);
	AUTO_CLOSE int fd = -1;

	pthread_once(&once, copy_own_pages);
	if (own->size == size &&
	    !!(place->start >> 32) == (sizeof(long) == 8)) {
		buf_add(&self->bytes, own->data, size);
		return;
	}
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0 && pread(fd, buf_reserve(&self->bytes, size), size,
			     (off_t)place->start) == (ssize_t)size)
		buf_commit(&self->bytes, size);
}

static void run(struct lookup *lookup)
{
	struct file_lookup *self = (void *)lookup;
	struct stat status;

	if (code_place_is_vdso(&self->place)) {
		read_vdso(self);
		self->version.size = self->bytes.size;
		self->version.inode =
			hash_bytes(buf_text(&self->bytes), self->bytes.size, 0);
		return;
	}
	self->handle = code_place_open(&self->place, &status);
	if (self->handle >= 0 && has_changed_since(&status, self->mapped_ns))
		close_at(&self->handle);
	if (self->handle >= 0)
		self->version = file_version_of(&status);
}

static void clear(struct lookup *lookup)
{
	struct file_lookup *self = (void *)lookup;

	close_at(&self->handle);
	buf_free(&self->bytes);
	free(self->place.path);
}

struct file_lookup *file_lookup_start(struct lookups *lookups,
				      const struct code_place *place,
				      bool is_shared, uint64_t mapped_ns)
{
	struct file_lookup *self;

	if (!code_place_is_vdso(place) &&
	    (is_shared || *place->path != '/' ||
	     text_starts_with(place->path, "//anon") ||
	     text_starts_with(place->path, "/anon_hugepage") ||
	     text_starts_with(place->path, "/dev/zero")))
		return NULL;
	self = xmalloc(sizeof(*self));
	*self = (struct file_lookup){
		{ .run = run, .clear = clear, .key = place->device },
		*place,
		mapped_ns,
		.handle = -1
	};
	self->place.path = xstrdup(place->path);
	/* perf gives such a mapping's address as its offset. */
	if (code_place_is_vdso(place))
		self->place.offset = 0;
	lookups_start(lookups, &self->lookup);
	return self;
}
