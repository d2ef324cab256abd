/* SPDX-License-Identifier: GPL-2.0-or-later */
/* The sizes of a recorder's buffers and caches, and its timeouts. */
#ifndef EHPROF_RECORDER_RECORDER_LIMITS_H
#define EHPROF_RECORDER_RECORDER_LIMITS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SERVICE_RATE_HZ 19

/* How many times larger a store of samples should be than at the service's default. */
static inline uint32_t rate_scale(uint32_t rate_hz)
{
	return rate_hz / SERVICE_RATE_HZ ?: 1;
}

struct recorder_limits {
	uint32_t ring_bytes; /* for each CPU */
	uint32_t kernel_bytes; /* for rings, caches and unwind tables together */
	uint64_t least_kernel_bytes; /* that a capture can do with */
	int drain_ms; /* the longest that the rings go undrained */
	size_t waiting_bytes; /* of stack copies that wait for unwind tables */
	size_t table_bytes; /* of unwind tables in the reader */
	size_t addresses; /* whose names outlast their profile */
	bool grows_with_cpus; /* the three above are then for each 8 CPUs */
	size_t symbol_bytes; /* above this, idle symbol tables are freed */
	/* What runs for good plans with only this part of the free memory. */
	unsigned int free_memory_divisor;
	size_t stack_bytes; /* of one interval's stacks */
	/* How long the last profile waits for deferred mappings. */
	unsigned int finish_ms;
	/* After this long, nobody waits for a loader thread any more. */
	unsigned int open_seconds, read_seconds;
	/* Tables are built for one DSO at a time, and their buffers freed at once. */
	bool spares_memory;
	bool one_malloc_arena;
	bool counters_never_fall; /* as metrics must not */
};

/* The second has small caches and rare wake-ups, for a service. */
extern const struct recorder_limits recorder_default_limits,
	recorder_small_limits;

/* Fits @wanted to a machine. @kernel_memory is the user's limit, or 0. */
struct recorder_limits recorder_limits_fit(const struct recorder_limits *wanted,
					   uint32_t rate_hz,
					   uint64_t kernel_memory,
					   uint64_t cpus, uint64_t free_bytes);
/* Sets the process's limit on descriptors, and tunes malloc. */
void recorder_limits_apply(const struct recorder_limits *limits);
/* Whether a profile whose stacks take @bytes may take more. */
bool recorder_limits_allow_stacks(const struct recorder_limits *limits,
				  uint64_t bytes, uint64_t free_bytes);

#endif
