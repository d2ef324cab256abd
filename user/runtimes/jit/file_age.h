/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Tells a process's own perf map from one that an earlier holder of its pid left. */
#ifndef EHPROF_RUNTIMES_JIT_FILE_AGE_H
#define EHPROF_RUNTIMES_JIT_FILE_AGE_H

#include <stdbool.h>
#include <stdint.h>

/* All in seconds. The first two count from the boot, and the rest are dates. */
struct file_age {
	int64_t process_start, uptime;
	int64_t now, modified, changed;
	int64_t clock_at_boot; /* what the clock said soon after the boot */
	bool is_in_memory; /* so the file cannot be from an earlier boot */
};

/* Whether the file was last written before the process started. */
bool file_age_predates_process(const struct file_age *age);

#endif
