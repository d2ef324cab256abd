// SPDX-License-Identifier: GPL-2.0-or-later
/* Preloaded, this makes the module seem to speak another ABI. */
#include <sys/syscall.h>
#include <unistd.h>

#include "ehprof/ioctl.h"

int ioctl(int fd, unsigned long request, void *argument);

int ioctl(int fd, unsigned long request, void *argument)
{
	int result = (int)syscall(SYS_ioctl, fd, request, argument);

	if (request == EHPROF_IOC_INFO)
		((struct ehprof_info *)argument)->abi_version = 99;
	return result;
}
