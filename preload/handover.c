// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Under `ehprof record -- COMMAND` the region is a file in memory, and the reader is
 * sent that. So it has all samples of a process that is gone before it looks.
 */
#include "preload.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#define MEMFD_FLAGS 3 /* MFD_CLOEXEC and MFD_ALLOW_SEALING */

static struct {
	uid_t uid;
	char token[HEAP_TOKEN_BYTES];
	struct sockaddr_un address;
	socklen_t address_size; /* 0 if there is no reader */
} reader;

void handover_configure(const char *text)
{
	size_t length;

	reader.uid = (uid_t)parse_decimal(&text);
	/* A filter that the reader does not share may forbid the calls below. */
	if (!parse_decimal(&text) &&
	    proc_number("/proc/self/status", "Seccomp:"))
		return;
	length = __builtin_strlen(text);
	if (length <= HEAP_TOKEN_BYTES + 2 ||
	    length > sizeof(reader.address.sun_path))
		return;
	__builtin_memcpy(reader.token, text + 1, HEAP_TOKEN_BYTES);
	length -= HEAP_TOKEN_BYTES + 2;
	reader.address.sun_family = AF_UNIX;
	__builtin_memcpy(reader.address.sun_path + 1,
			 text + HEAP_TOKEN_BYTES + 2, length);
	reader.address_size =
		(socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 +
			    length);
}

/* After the reader's end, anybody can take its socket's name. */
int handover_connect(void)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	int fd;

	if (!reader.address_size || this_process.is_sandboxed)
		return -1;
	fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd < 0)
		return -1;
	if (!connect(fd, (void *)&reader.address, reader.address_size) &&
	    !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
	    peer.uid == reader.uid)
		return fd;
	syscall(SYS_close, fd);
	return -1;
}

int handover_make_file(size_t size)
{
#ifdef SYS_memfd_create
	int fd;

	/* Growing a file past this limit raises a signal. */
	if (proc_limit(RLIMIT_FSIZE) < size)
		return -1;
	fd = (int)syscall(SYS_memfd_create, "ehprof-heap", (long)MEMFD_FLAGS);
	if (fd < 0 || !syscall(SYS_ftruncate, (long)fd, size))
		return fd;
	syscall(SYS_close, fd);
#endif
	return -1;
}

bool handover_send(int connection, int file)
{
	/* The kernel's form of a control message, which musl's differs from. */
	struct {
		size_t size;
		int level, type, fd;
	} control = { offsetof(__typeof__(control), fd) + sizeof(int),
		      SOL_SOCKET, SCM_RIGHTS, file };
	struct iovec token = { reader.token, sizeof(reader.token) };
	struct msghdr message = { .msg_iov = &token,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };

	return sendmsg(connection, &message, MSG_NOSIGNAL | MSG_DONTWAIT) > 0;
}
