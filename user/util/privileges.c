// SPDX-License-Identifier: GPL-2.0-or-later
/* Gives up the capabilities that profiling does not need. */
#include "util/privileges.h"

#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static uint64_t needed;

void privileges_need(uint64_t more)
{
	needed |= more;
}

bool privileges_call(long number, struct __user_cap_data_struct *sets)
{
	struct __user_cap_header_struct header = {
		.version = _LINUX_CAPABILITY_VERSION_3
	};

	return !syscall(number, &header, sets);
}

struct error *privileges_drop(uint64_t more)
{
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
	uint64_t keep = more | needed | 1ULL << CAP_DAC_READ_SEARCH |
			1ULL << CAP_SYS_PTRACE | 1ULL << CAP_SYSLOG |
			1ULL << CAP_SETUID | 1ULL << CAP_SETGID;

	if (!privileges_call(SYS_capget, sets))
		return error_from_errno("cannot read the capabilities");
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++, keep >>= 32) {
		sets[i].permitted &= (uint32_t)keep;
		sets[i].effective = sets[i].permitted;
		sets[i].inheritable = 0;
	}
	/* Without the second step, root would win them all back by an exec. */
	if (!privileges_call(SYS_capset, sets) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return error_from_errno("cannot drop capabilities");
	return NULL;
}
