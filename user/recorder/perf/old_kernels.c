// SPDX-License-Identifier: GPL-2.0-or-later
/* Faults of old kernels' perf that cannot be probed for, and so go by the version. */
#include "recorder/perf/old_kernels.h"

#include <stdlib.h>
#include <string.h>

#include "util/text.h"

struct utsname kernel_uname(void)
{
	struct utsname names = { 0 };

	uname(&names);
	return names;
}

bool kernel_is_before(const struct utsname *kernel, unsigned long major,
		      unsigned long minor)
{
	char *rest;
	unsigned long own = strtoul(kernel->release, &rest, 10);

	return own < major ||
	       (own == major && *rest && strtoul(rest + 1, NULL, 10) < minor);
}

/*
 * From 3.18 an SMP kernel on ARM leaves a wake-up to an interrupt that the CPU sends
 * itself, and no longer to the tick. Older drivers cannot send one through the GIC of
 * a machine with one CPU. close() then waits for it, and cannot be killed.
 */
bool kernel_may_hang_in_perf(const struct utsname *kernel, size_t nr_cpus)
{
	return nr_cpus == 1 && strstr(kernel->version, " SMP ") &&
	       (text_starts_with(kernel->machine, "arm") ||
		text_starts_with(kernel->machine, "aarch64")) &&
	       !kernel_is_before(kernel, 3, 18) &&
	       kernel_is_before(kernel, 4, 9);
}
