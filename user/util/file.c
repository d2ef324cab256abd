// SPDX-License-Identifier: GPL-2.0-or-later
/* Whole reads and writes. */
#include "util/file.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <linux/magic.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

struct error *file_read_fd(int fd, const char *name, size_t limit,
			   struct buf *out)
{
	for (size_t total = 0; total <= limit;) {
		size_t step = MIN(MAX(total, 2048), 1u << 20);
		ssize_t got = read(fd, buf_reserve(out, step), step);

		if (!got)
			return NULL;
		if (got < 0 && errno != EINTR)
			return error_from_errno("cannot read %s", name);
		if (got > 0) {
			buf_commit(out, (size_t)got);
			total += (size_t)got;
		}
	}
	errno = EFBIG;
	return error_from_errno("%s is over the limit of %zu bytes", name,
				limit);
}

struct error *file_read(const char *path, size_t limit, struct buf *out)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	if (fd < 0)
		return error_from_errno("cannot open %s", path);
	return file_read_fd(fd, path, limit, out);
}

bool file_write_all(int fd, const void *bytes, size_t size)
{
	for (const char *at = bytes; size;) {
		ssize_t done = write(fd, at, size);

		if (done >= 0) {
			at += done;
			size -= (size_t)done;
		} else if (errno == EAGAIN) {
			struct pollfd room = { .fd = fd, .events = POLLOUT };

			poll(&room, 1, -1);
		} else if (errno != EINTR) {
			return false;
		}
	}
	return true;
}

bool file_is_in_memory(int fd)
{
	AUTO_FREE char *link = NULL;
	AUTO_FREE char *device = NULL;
	struct statfs system;
	struct stat status;

	if (fstatfs(fd, &system) || fstat(fd, &status))
		return false;
	if ((uint32_t)system.f_type == TMPFS_MAGIC ||
	    (uint32_t)system.f_type == RAMFS_MAGIC)
		return true;
	/* OpenWrt can put /tmp, and so /var, on ext4 in compressed RAM. */
	link = xasprintf("/sys/dev/block/%u:%u", major(status.st_dev),
			 minor(status.st_dev));
	device = realpath(link, NULL);
	return device &&
	       (strstr(device, "/block/zram") || strstr(device, "/block/ram"));
}
