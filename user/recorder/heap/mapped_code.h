/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Where a process has had code. A sample can be older than any list of mappings,
 * so each mapping is known for a span of epochs, which dlclose() ends.
 */
#ifndef EHPROF_RECORDER_HEAP_MAPPED_CODE_H
#define EHPROF_RECORDER_HEAP_MAPPED_CODE_H

#include "util/vec.h"

/* A line of /proc/PID/maps. */
struct maps_line {
	uint64_t start, end, offset, inode;
	unsigned int major, minor;
	char rights[5];
	const char *path; /* empty for anonymous memory */
};

/* Takes the next line of @text, which it changes. Returns false at the end. */
bool maps_line_next(char **text, struct maps_line *line);

/* Which bytes a file has. All zero if it cannot be opened. */
struct file_version {
	uint64_t device, inode, size, ctime_ns;
};

struct code_mapping {
	uint64_t start, end, offset, inode;
	char *path; /* NULL for anonymous memory */
	uint32_t first_epoch, last_epoch;
	bool is_confirmed; /* the kernel has listed it, and not just the process */
	bool has_version;
	struct file_version version;
};

struct mapped_code {
	VEC(struct code_mapping) list; /* by start */
	uint64_t longest;
};

/* Adds the code in @text, which it changes, as mapped in the epochs given. */
void mapped_code_add(struct mapped_code *code, char *text, uint32_t first_epoch,
		     uint32_t last_epoch, bool is_confirmed);
/* NULL if nothing is known to have been there. It lasts until the next addition. */
struct code_mapping *mapped_code_find(const struct mapped_code *code,
				      uint64_t address, uint32_t epoch);
void mapped_code_free(struct mapped_code *code);

#endif
