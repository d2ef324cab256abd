// SPDX-License-Identifier: GPL-2.0-or-later
/* The reader's end of preload/handover.c. */
#include "recorder/heap/heap_launch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "util/file.h"

#ifndef F_GET_SEALS
#define F_GET_SEALS 1034
#endif

#define PACKAGE_FOLDER "/usr/lib/ehprof"
#define BACKLOG 4096

char *heap_library_find(void)
{
	/* Beside the reader, where `make install` puts it, and the packages. */
	static const char *const places[] = { ".", "../lib/ehprof",
					      PACKAGE_FOLDER };
	char folder[PATH_MAX] = "";

	if (readlink("/proc/self/exe", folder, sizeof(folder) - 1) > 0)
		*strrchr(folder, '/') = '\0';
	for (size_t i = 0; i < ARRAY_SIZE(places); i++) {
		AUTO_FREE char *path =
			xasprintf("%s/%s/" HEAP_LIBRARY_NAME,
				  *places[i] == '/' ? "" : folder, places[i]);
		char *found = realpath(path, NULL);

		if (found)
			return found;
	}
	return NULL;
}

static struct error *make_token(char *token)
{
	AUTO_CLOSE int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);
	unsigned long long noise;

	if (fd < 0 || read(fd, &noise, sizeof(noise)) != sizeof(noise))
		return error_from_errno("cannot read /dev/urandom");
	snprintf(token, HEAP_TOKEN_BYTES + 1, "%016llx", noise);
	return NULL;
}

/* Any user can connect to such a name, but only the command knows the token. */
static struct error *listen_at(const char *name, int *out)
{
	struct sockaddr_un address = { AF_UNIX };
	AUTO_CLOSE int fd = socket(
		AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	char *end = mempcpy(address.sun_path + 1, name, strlen(name));

	if (fd < 0 ||
	    bind(fd, (void *)&address, (socklen_t)(end - (char *)&address)) ||
	    listen(fd, BACKLOG))
		return error_from_errno(
			"cannot make a socket for the heap library");
	*out = take_fd(&fd);
	return NULL;
}

static void set_variable(const char *name, char *value)
{
	setenv(name, value, true);
	free(value);
}

struct error *heap_launch_prepare(struct heap_launch *launch, uint32_t rate)
{
	AUTO_FREE char *library = heap_library_find();
	const char *others = getenv("LD_PRELOAD") ?: "";
	char name[HEAP_TOKEN_BYTES + 1];

	if (!library)
		return error_new(
			"-e heap needs " HEAP_LIBRARY_NAME
			": put it beside ehprof or in " PACKAGE_FOLDER);
	if (strpbrk(library, " :"))
		return error_new(
			"LD_PRELOAD cannot name %s, which has a space or a colon: move ehprof and that file",
			library);
	TRY(make_token(name));
	TRY(make_token(launch->token));
	TRY(listen_at(name, &launch->listener));
	/* It comes first, so as to see the calls to an allocator that is preloaded. */
	set_variable("LD_PRELOAD",
		     xasprintf("%s%s%s", library, *others ? ":" : "", others));
	set_variable(HEAP_READER_VARIABLE,
		     xasprintf("%u %d %s %s", geteuid(),
			       prctl(PR_GET_SECCOMP, 0, 0, 0, 0) > 0,
			       launch->token, name));
	if (rate)
		set_variable(HEAP_RATE_VARIABLE, xasprintf("%u", rate));
	return NULL;
}

int heap_launch_receive(const struct heap_launch *launch, int connection,
			uint64_t *inode)
{
	/* It has room for exactly one, and the kernel closes any others. */
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { 0 };
	char token[HEAP_TOKEN_BYTES];
	struct iovec part = { token, sizeof(token) };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = CMSG_LEN(sizeof(int)) };
	ssize_t size =
		recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	struct stat status;
	int fd = -1;

	if (size < 0)
		return -1;
	if (control.header.cmsg_level == SOL_SOCKET &&
	    control.header.cmsg_type == SCM_RIGHTS &&
	    control.header.cmsg_len == CMSG_LEN(sizeof(int)))
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	/* Only a file in memory has seals. */
	if (size != sizeof(token) ||
	    memcmp(token, launch->token, sizeof(token)) != 0 ||
	    fcntl(fd, F_GET_SEALS) < 0 || fstat(fd, &status)) {
		close_at(&fd);
		errno = EINVAL;
		return -1;
	}
	*inode = status.st_ino ?: 1;
	return fd;
}
