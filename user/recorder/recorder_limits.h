/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sizes of a recorder's buffers and caches, which follow the machine's. */
#ifndef EHPROF_RECORDER_RECORDER_LIMITS_H
#define EHPROF_RECORDER_RECORDER_LIMITS_H

#include "recorder/recorder.h"

struct recorder_limits {
	uint32_t ring_bytes; /* for each CPU */
	uint32_t kernel_bytes; /* for rings, caches and unwind data together */
	uint64_t least_kernel_bytes; /* that a capture can do with */
	int drain_ms; /* the longest that the rings go undrained */
	size_t waiting_bytes; /* of spills that wait for unwind data */
	size_t table_bytes; /* of unwind data in the reader */
	size_t addresses; /* whose names outlast their profile */
};

struct recorder_limits recorder_limits_for(const struct recorder_options *opts,
					   uint64_t cpus, uint64_t free_bytes);
/* Whether a profile whose stacks take @bytes may take more. */
bool recorder_limits_allow_stacks(uint64_t bytes, uint64_t free_bytes);

#endif
