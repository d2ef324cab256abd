/* SPDX-License-Identifier: GPL-2.0-or-later */
/* What is known of each sampled process. */
#ifndef EHPROF_RECORDER_PROCESS_TABLE_H
#define EHPROF_RECORDER_PROCESS_TABLE_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "ehprof/records.h"
#include "util/map.h"

/* A process at the time of a sample. Its text is untrusted, and never NULL. */
struct process {
	pid_t pid, parent_pid;
	uint32_t exec_id; /* differs after an exec, and when a pid is reused */
	bool kernel_thread;
	char comm[16];
	/* These two are empty unless the recorder describes processes. */
	char *executable;
	char *cgroups; /* as /proc/PID/cgroup gives them */
	/* Each is then empty because it can no longer be known. */
	bool executable_unknown, cgroups_unknown;
};

struct process_table {
	/* Set by the owner, which holds the DSO cache's lock for each call. */
	struct dso_cache *dsos;
	struct runtimes *runtimes; /* are told when a process is forgotten */
	bool describe; /* finds executables and cgroups */

	struct map processes, versions, unified_cgroups;
	uint64_t swept_for_ns; /* the last horizon */
};

/* The result lasts until a sweep whose horizon is later than this call. */
const struct process *process_table_get(struct process_table *table,
					const struct ehprof_sample *sample);
/* Frees what has gone unused since @horizon_ns. */
void process_table_sweep(struct process_table *table, uint64_t horizon_ns);

#endif
