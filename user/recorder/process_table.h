/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of each sampled process. */
#ifndef EHPROF_RECORDER_PROCESS_TABLE_H
#define EHPROF_RECORDER_PROCESS_TABLE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A process at the time of a sample. Its text is untrusted, and never NULL. */
struct process {
	pid_t pid, parent_pid;
	uint32_t image; /* differs after an exec, and when a pid is reused */
	bool kernel_thread;
	char comm[16];
	/* These two are empty unless the recorder describes processes. */
	char *executable;
	char *cgroups; /* as /proc/PID/cgroup gives them */
	/* Each is then empty because it can no longer be known. */
	bool executable_unknown, cgroups_unknown;
};

#endif
