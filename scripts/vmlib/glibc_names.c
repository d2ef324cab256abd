// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The functions that Debian's static libraries take from glibc and musl
 * lacks. For all else that they call, musl has the same ABI.
 */
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-*): the names are glibc's. */
int __vsnprintf_chk(char *text, size_t size, int flag, size_t room,
		    const char *format, va_list args)
{
	if (size > room)
		abort();
	return vsnprintf(text, size, format, args);
}

int __snprintf_chk(char *text, size_t size, int flag, size_t room,
		   const char *format, ...)
{
	va_list args;
	int length;

	va_start(args, format);
	length = __vsnprintf_chk(text, size, flag, room, format, args);
	va_end(args);
	return length;
}

char *__strncpy_chk(char *to, const char *from, size_t size, size_t room)
{
	if (size > room)
		abort();
	return __builtin_strncpy(to, from, size);
}
/* NOLINTEND(bugprone-reserved-identifier,cert-*) */

void *rawmemchr(const void *bytes, int wanted)
{
	const unsigned char *at = bytes;

	while (*at != (unsigned char)wanted)
		at++;
	return (void *)at;
}

int fcntl64(int fd, int cmd, ...)
{
	va_list args;
	long argument;

	va_start(args, cmd);
	argument = va_arg(args, long);
	va_end(args);
	return fcntl(fd, cmd, argument);
}
