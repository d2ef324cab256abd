// SPDX-License-Identifier: GPL-2.0-or-later
/* How much memory this process can take before something is killed. */
#include "util/free_memory.h"

#include <sys/sysinfo.h>

uint64_t free_memory_bytes(void)
{
	struct sysinfo info;

	if (sysinfo(&info))
		return UINT64_MAX;
	return ((uint64_t)info.freeram + info.bufferram) * info.mem_unit;
}
