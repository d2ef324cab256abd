/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of each sampled process. */
#ifndef EHPROF_CAPTURE_PROCESS_H
#define EHPROF_CAPTURE_PROCESS_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* One program that one pid ran. All of its text is untrusted, and never NULL. */
struct process {
	pid_t pid, parent_pid;
	uint32_t image; /* differs after an exec, and when a pid is reused */
	bool kernel_thread;
	char comm[16];
	/* These two are empty unless the recorder describes processes. */
	char *executable; /* empty too if the process had already gone */
	char *cgroups; /* /proc/PID/cgroup; its parent's if it had gone */
};

#endif
