// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A preloaded library. Of the reads of the file $FAIL_PATH, the one with the number
 * $FAIL_FROM and the $FAIL_COUNT - 1 after it give EIO, unless /tmp/disk-works exists.
 * If $STALL_UNTIL is set, they instead wait until that file exists.
 */
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static long reads;

static int must_fail(int fd)
{
	struct stat wanted, opened;
	long past;

	if (!access("/tmp/disk-works", F_OK) ||
	    stat(getenv("FAIL_PATH"), &wanted) || fstat(fd, &opened) ||
	    wanted.st_ino != opened.st_ino || wanted.st_dev != opened.st_dev)
		return 0;
	past = __sync_add_and_fetch(&reads, 1) -
	       strtol(getenv("FAIL_FROM"), NULL, 10);
	return past >= 0 && past < strtol(getenv("FAIL_COUNT"), NULL, 10);
}

ssize_t pread64(int fd, void *out, size_t size, off64_t offset)
{
	__typeof__(pread64) *next = dlsym(RTLD_NEXT, "pread64");

	if (!must_fail(fd))
		return next(fd, out, size, offset);
	if (getenv("STALL_UNTIL")) {
		while (access(getenv("STALL_UNTIL"), F_OK))
			usleep(10000);
		return next(fd, out, size, offset);
	}
	fputs("a read failed\n", stderr);
	errno = EIO;
	return -1;
}
