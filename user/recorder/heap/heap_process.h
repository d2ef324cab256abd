/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Follows the heap of one process. One thread at a time may look, with no lock. */
#ifndef EHPROF_RECORDER_HEAP_HEAP_PROCESS_H
#define EHPROF_RECORDER_HEAP_HEAP_PROCESS_H

#include "recorder/heap/code_files.h"
#include "recorder/heap/heap_changes.h"
#include "recorder/heap/region_file.h"

struct heap_process {
	/* Set by the owner. The rest is zero at first. */
	struct region_file region; /* the process takes its descriptor */
	uint64_t file_inode; /* if that is the region's own file */
	struct process_user user;
	uint32_t exec_id;
	bool skips_past; /* samples before the next look are no news */

	struct heap_header header; /* as of the latest look */
	bool has_begun;
	bool is_behind; /* the last look had no room for all */
	bool lacks_blocks; /* nor for all older blocks that are in use */
	uint32_t read_serial, waited_serial;
	uint32_t unread_weight;
	/* What had been read at two times, of which the later is @marked_ns. */
	uint32_t released_serial, marked_serial;
	uint64_t marked_ns;
	VEC(struct known_block) known; /* by chunk */

	struct ehprof_sample sample; /* what all of its samples have in common */
	char *executable;
	struct mapped_code code;
	uint32_t listed_epoch, listed_kib;
	uint64_t listed_ns;
};

/* One look at a process. */
struct heap_look {
	struct code_files *files;
	uint32_t rate; /* to ask for, or 0 */
	size_t room; /* for @changes, which may pass it by one */
	bool describes; /* finds the executable and the control groups */
	bool keeps_last_state; /* its blocks stay in use after its end */

	/* Results, which are zero at first. */
	struct buf changes;
	uint64_t nr_samples, nr_lost, lost_bytes;
	uint32_t missed_frees, untracked;
	bool has_ended; /* and nothing is left to read */
};

void heap_process_look(struct heap_process *process, struct heap_look *look);
void heap_process_free(struct heap_process *process);

#endif
