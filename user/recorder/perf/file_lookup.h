/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Finds the file that a process has mapped, which may since have gone or changed. */
#ifndef EHPROF_RECORDER_PERF_FILE_LOOKUP_H
#define EHPROF_RECORDER_PERF_FILE_LOOKUP_H

#include <sys/stat.h>

#include "recorder/heap/mapped_code.h"
#include "recorder/perf/lookups.h"

/* Executable memory, as perf or /proc describes it. */
struct code_place {
	uint32_t tid;
	uint64_t start, end, offset;
	uint64_t device, inode; /* both 0 if the kernel does not say */
	char *path;
};

struct file_lookup {
	struct lookup lookup;
	struct code_place place;
	uint64_t mapped_ns; /* on the wall clock; 0 if it was mapped just now */

	int handle; /* O_PATH, or -1 */
	struct file_version version; /* all zero if it was not found */
	struct buf bytes; /* of a vDSO */
};

/* A vDSO or a signal page, whose bytes are in no file. */
bool code_place_is_vdso(const struct code_place *place);
/* Returns an O_PATH descriptor or -1, and may block. */
int code_place_open(const struct code_place *place, struct stat *status);
struct file_version file_version_of(const struct stat *status);

/* It copies the path. Gives NULL for memory that is taken for JIT code. */
struct file_lookup *file_lookup_start(struct lookups *lookups,
				      const struct code_place *place,
				      bool is_shared, uint64_t mapped_ns);

#endif
