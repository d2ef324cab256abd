/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Numbers the files that processes have mapped, and opens them, with no module. */
#ifndef EHPROF_RECORDER_HEAP_CODE_FILES_H
#define EHPROF_RECORDER_HEAP_CODE_FILES_H

#include <pthread.h>

#include "ehprof/ioctl.h"
#include "recorder/heap/mapped_code.h"
#include "util/map.h"
#include "util/user.h"

/* All zero at first, but for the lock. Any thread may call. */
struct code_files {
	pthread_mutex_t lock;
	struct map by_id, by_version;
	VEC(uint32_t) unannounced;
	uint32_t last_id;
};

void code_files_free(struct code_files *files);
/* Gives 0 if there are too many. It may wait for a file system. */
uint32_t code_files_id(struct code_files *files, struct code_mapping *mapping,
		       const struct process_user *user, uint32_t isa);
/* An id that only stands for the name of a program. */
uint32_t code_files_name_id(struct code_files *files, const char *path);
/* Gives each new id once, and then 0. */
uint32_t code_files_next_new(struct code_files *files);

/* These are the backend's operations of the same names. */
int code_files_describe(struct code_files *files, struct ehprof_dso_info *info);
int code_files_open(struct code_files *files, uint32_t id);
int code_files_verify(struct code_files *files, uint32_t id, int fd);
void code_files_release(struct code_files *files, uint32_t id);

#endif
