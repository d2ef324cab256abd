/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Numbers the files that processes have mapped. Each call needs the lock of the lookups. */
#ifndef EHPROF_RECORDER_PERF_MAPPED_FILES_H
#define EHPROF_RECORDER_PERF_MAPPED_FILES_H

#include "ehprof/ioctl.h"
#include "recorder/perf/file_lookup.h"
#include "util/map.h"
#include "util/user.h"

/* One version of a file, as it is mapped from one offset. */
struct mapped_file {
	uint32_t id, isa;
	uint64_t hash, used_ns;
	size_t references;
	struct code_place place; /* in the process that used it last */
	struct process_user user; /* likewise */
	struct file_version version; /* all zero if it was not found */
	int handle; /* O_PATH, while it is in use; else -1 */
	struct buf bytes; /* of a vDSO */
	bool is_described; /* the recorder knows its id */
	bool is_stale; /* a new lookup may well find what this lacks */
};

/* All zero at first, but for @lookups. */
struct mapped_files {
	struct lookups *lookups;
	struct map by_id, by_version;
	uint32_t last_id;
	bool takes_handles; /* only while sampling, as nothing sweeps an idle capture */
	size_t nr_handles;
};

/* Gives a reference. A lookup that is not done stands for a file that is not found. */
struct mapped_file *mapped_files_add(struct mapped_files *files,
				     struct file_lookup *lookup);
/* Closes the handles that have been idle, and forgets files that nothing has. */
void mapped_files_sweep(struct mapped_files *files, uint64_t now_ns);
void mapped_files_free(struct mapped_files *files);

/* Both accept NULL. */
static inline struct mapped_file *mapped_file_get(struct mapped_file *file)
{
	if (file)
		file->references++;
	return file;
}

static inline void mapped_file_put(struct mapped_file *file)
{
	if (file)
		file->references--;
}

/* The backend's operations. Opening and verifying let go of the lock. */
int mapped_files_describe(struct mapped_files *files,
			  struct ehprof_dso_info *info);
int mapped_files_open(struct mapped_files *files, uint32_t id);
int mapped_files_verify(struct mapped_files *files, uint32_t id, int fd);
void mapped_files_release(struct mapped_files *files, uint32_t id);
int mapped_files_read_vdso(struct mapped_files *files, uint32_t id, void *out,
			   uint32_t room);

#endif
