// SPDX-License-Identifier: GPL-2.0-or-later
/* The sizes of a recorder's buffers and caches, which follow the machine's. */
#include "recorder/recorder_limits.h"

#define KIB 1024ULL
#define MIB (1024 * KIB)

/* What the module needs beside rings and unwind data, rounded up. */
#define CAPTURE_BYTES (640 * KIB)
#define CPU_BYTES (144 * KIB)
#define DEFAULT_KERNEL_BYTES (8 * MIB)
#define DEFAULT_TABLE_BYTES (5 * MIB)
#define LEAST_TABLE_BYTES (256 * KIB)

#define MAX_STACK_BYTES (1024 * MIB)
#define SAMPLE_BYTES (4 * KIB) /* with a small spill */
#define ADDRESSES 16384
#define BYTES_PER_ADDRESS 256

/* @wanted, or if that is too much @share, but never under @least. */
static uint64_t fit(uint64_t wanted, uint64_t share, uint64_t least)
{
	return MAX(MIN(wanted, share), least);
}

/* Under a cap, the rings shrink until a third of it is left for unwind data. */
static void plan_kernel_memory(const struct recorder_options *opts,
			       uint64_t cpus, uint64_t free_bytes,
			       struct recorder_limits *limits)
{
	uint64_t ring = opts->frugal ? 256 * KIB : cpus > 8 ? 512 * KIB : MIB;
	uint64_t usual =
		MAX(DEFAULT_KERNEL_BYTES, CAPTURE_BYTES + DEFAULT_TABLE_BYTES +
						  cpus * (CPU_BYTES + ring));
	uint64_t least = CAPTURE_BYTES + LEAST_TABLE_BYTES +
			 cpus * (CPU_BYTES + EHPROF_MIN_RING_BYTES);
	uint64_t cap = opts->kernel_memory ?:
			       fit(usual, free_bytes / 4, least + MIB);

	while ((opts->kernel_memory || cap < usual) &&
	       ring > EHPROF_MIN_RING_BYTES &&
	       CAPTURE_BYTES + cpus * (CPU_BYTES + ring) > cap / 3 * 2)
		ring /= 2;
	limits->ring_bytes = (uint32_t)ring;
	limits->kernel_bytes = (uint32_t)MIN(cap, EHPROF_MAX_MEMORY);
	limits->least_kernel_bytes = least;
}

struct recorder_limits recorder_limits_for(const struct recorder_options *opts,
					   uint64_t cpus, uint64_t free_bytes)
{
	/* A service is sized for a small machine, and again for each 8 CPUs. */
	uint64_t scale = (cpus + 7) / 8;
	struct recorder_limits limits = {
		.waiting_bytes = fit(opts->frugal ? 2 * MIB * scale : 64 * MIB,
				     free_bytes / 8, MIB),
		.table_bytes = fit(opts->frugal ? MIB * scale : 32 * MIB,
				   free_bytes / 32, MIB / 2),
		.addresses = fit(opts->frugal ? ADDRESSES * scale : UINT32_MAX,
				 free_bytes / 8 / BYTES_PER_ADDRESS,
				 ADDRESSES / 4),
	};

	plan_kernel_memory(opts, cpus, free_bytes, &limits);
	/* The module's wake-up comes from a worker, which a crowd can hold up. */
	limits.drain_ms = (int)fit(
		opts->frugal ? 500 : 250,
		1000ULL * limits.ring_bytes / SAMPLE_BYTES / opts->rate_hz, 20);
	return limits;
}

/*
 * CPUs, rate and interval already bound the stacks of a profile, so the only limit
 * is the memory that there is. Naming and writing them takes several times more.
 */
bool recorder_limits_allow_stacks(uint64_t bytes, uint64_t free_bytes)
{
	return bytes < MIN(free_bytes / 6, MAX_STACK_BYTES);
}
