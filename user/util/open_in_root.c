// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Opens, as root, a path that any user may have chosen or planted. Old kernels
 * have no openat2(), so the path is walked here a part at a time.
 */
#include "util/open_in_root.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "util/file_rights.h"
#include "util/vec.h"

#define MAX_SYMLINKS 40
#define MAX_DEPTH 64
#define TRACEFS_TYPE 0x74726163

struct walk {
	/* ".." goes back along these, so a folder moved meanwhile is no way out. */
	int folders[MAX_DEPTH];
	size_t lengths[MAX_DEPTH]; /* of @resolved, at each folder */
	size_t depth;
	unsigned int symlinks;
	char *path;
	char *rest; /* within @path */
	struct buf *resolved;
	struct file_rights *rights; /* NULL for the reader's own */
};

static void go_up_to(struct walk *walk, size_t depth)
{
	while (walk->depth > depth)
		close(walk->folders[walk->depth--]);
	buf_truncate(walk->resolved, walk->lengths[depth]);
}

static bool follow(struct walk *walk, int link)
{
	char target[PATH_MAX];
	ssize_t length = readlinkat(link, "", target, sizeof(target) - 1);
	char *path;

	if (length <= 0 || ++walk->symlinks > MAX_SYMLINKS)
		return false;
	target[length] = '\0';
	if (*target == '/')
		go_up_to(walk, 0);
	path = xasprintf("%s/%s", target, walk->rest ? walk->rest : "");
	free(walk->path);
	walk->path = walk->rest = path;
	return true;
}

/* Reading these has effects, although they look like regular files. */
static bool is_kernel_interface(int fd)
{
	struct statfs system;

	if (fstatfs(fd, &system))
		return false;
	return system.f_type == PROC_SUPER_MAGIC ||
	       system.f_type == SYSFS_MAGIC || system.f_type == DEBUGFS_MAGIC ||
	       system.f_type == TRACEFS_TYPE;
}

/* Goes by the descriptor, as the name may lead elsewhere by now. */
static int open_for_reading(int handle, const struct stat *status)
{
	AUTO_CLOSE int fd = -1;

	if (!S_ISREG(status->st_mode) || !status->st_size ||
	    is_kernel_interface(handle))
		return -1;
	fd = file_rights_reopen(handle,
				O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	/* Before Linux 3.12, only an open file answers fstatfs(). */
	return fd < 0 || is_kernel_interface(fd) ? -1 : take_fd(&fd);
}

static bool may_use(const struct walk *walk, int handle, struct stat *status)
{
	return handle >= 0 && !fstat(handle, status) &&
	       (!walk->rights ||
		file_rights_allow(walk->rights, walk->folders[walk->depth],
				  handle, status));
}

static int walk_to_file(struct walk *walk, struct stat *status)
{
	const char *part;

	if (!may_use(walk, walk->folders[0], status))
		return -1;
	while ((part = strsep(&walk->rest, "/"))) {
		AUTO_CLOSE int handle = -1;

		if (!*part || !strcmp(part, "."))
			continue;
		if (!strcmp(part, "..")) {
			go_up_to(walk, walk->depth ? walk->depth - 1 : 0);
			continue;
		}
		handle = openat(walk->folders[walk->depth], part,
				O_PATH | O_NOFOLLOW | O_CLOEXEC);
		if (!may_use(walk, handle, status))
			return -1;
		if (S_ISLNK(status->st_mode)) {
			if (!follow(walk, handle))
				return -1;
			continue;
		}
		buf_printf(walk->resolved, "/%s", part);
		if (!S_ISDIR(status->st_mode)) {
			if (walk->rest && walk->rest[strspn(walk->rest, "/")])
				return -1;
			return open_for_reading(handle, status);
		}
		if (walk->depth + 1 == MAX_DEPTH)
			return -1;
		walk->folders[++walk->depth] = take_fd(&handle);
		walk->lengths[walk->depth] = walk->resolved->size;
	}
	return -1;
}

int open_in_root_as(const struct process_user *user, const char *root,
		    const char *path, struct stat *status, struct buf *resolved)
{
	AUTO_CLOSE int top = open(root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct walk walk = { .folders = { top },
			     .lengths = { resolved->size },
			     .resolved = resolved };
	int fd;

	if (top < 0 || strlen(path) >= PATH_MAX)
		return -1;
	walk.path = walk.rest = xstrdup(path);
	walk.rights = user ? file_rights_enter(user, top) : NULL;
	fd = walk_to_file(&walk, status);
	file_rights_leave(walk.rights);
	while (walk.depth)
		close(walk.folders[walk.depth--]);
	free(walk.path);
	return fd;
}

int open_in_root(const char *root, const char *path, struct stat *status,
		 struct buf *resolved)
{
	return open_in_root_as(NULL, root, path, status, resolved);
}
