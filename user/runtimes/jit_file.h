/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Reads a perf map or a jitdump as it grows, within the budget for reading. */
#ifndef EHPROF_RUNTIMES_JIT_FILE_H
#define EHPROF_RUNTIMES_JIT_FILE_H

#include <sys/stat.h>

#include "runtimes/jit_names.h"

#define JIT_TAIL_BYTES 64
/* Enough for what a well-behaved runtime adds between two refreshes. */
#define JIT_FREE_BLOCKS 3

/* Counts one thread's work against what a process may read. */
struct read_meter {
	struct name_holder *holder;
	uint64_t allowance, bytes, start_cpu_ns;
	unsigned int free_blocks; /* to be read even with no allowance */
};

void read_meter_start(struct read_meter *meter, struct jit_names *names,
		      unsigned int free_blocks);
bool read_meter_has_room(const struct read_meter *meter);
void read_meter_stop(const struct read_meter *meter);

/* All zero, but for @is_dump, is a file that has not been read. */
struct jit_file {
	bool is_dump;
	struct jit_position position;
	struct stat status; /* when it was last read */
	/* At this time the file held no entry newer than those read. */
	uint64_t current_ns;
	bool is_behind; /* it does now */
	bool is_full; /* there was no room for its older lines */
	struct jit_time first_time; /* of the lines that were there at first */
	uint64_t first_end; /* its size when they were found */
	/* The last bytes read, by which a file that was rewritten is known. */
	char tail[JIT_TAIL_BYTES];
	size_t tail_size;
	uint64_t tail_offset;
};

/* @status was taken after @asked_ns. */
void jit_file_read(struct jit_file *file, struct jit_names *names, int fd,
		   const struct stat *status, uint64_t asked_ns,
		   struct read_meter *meter);
/* Whether there is more to read even if the file has not changed. */
bool jit_file_has_backlog(const struct jit_file *file);

#endif
