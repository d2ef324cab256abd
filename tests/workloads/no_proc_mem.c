// SPDX-License-Identifier: GPL-2.0-or-later
/* A library to preload, under which syscall() cannot open /proc/self/mem. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
	static long (*next)(long, ...);

	if (number == SYS_openat && !strcmp((char *)b, "/proc/self/mem")) {
		errno = EACCES;
		return -1;
	}
	next = next ?: dlsym(RTLD_NEXT, "syscall");
	return next(number, a, b, c, d, e, f);
}
