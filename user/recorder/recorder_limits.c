// SPDX-License-Identifier: GPL-2.0-or-later
/* Fits a recorder's buffers and caches to the machine. */
#include "recorder/recorder_limits.h"

#include <malloc.h>
#include <sys/resource.h>

#include "ehprof/ioctl.h"
#include "util/free_memory.h"
#include "util/memory.h"
#include "util/memory_turns.h"

#define KIB 1024ULL
#define MIB (1024 * KIB)

/* What the module needs beside rings and unwind tables, rounded up. */
#define CAPTURE_BYTES (640 * KIB)
#define CPU_BYTES (144 * KIB)
#define DEFAULT_KERNEL_BYTES (8 * MIB)
#define DEFAULT_TABLE_BYTES (5 * MIB)
#define LEAST_TABLE_BYTES (256 * KIB)

#define SAMPLE_BYTES (4 * KIB) /* with a small stack copy */
#define LEAST_ADDRESSES 2048
#define BYTES_PER_ADDRESS 256
#define SCARCE_MEMORY_BYTES (64 * MIB)
/* Each DSO in use can have two descriptors open. */
#define WANTED_DESCRIPTORS 8192

const struct recorder_limits recorder_default_limits = {
	.ring_bytes = MIB,
	.drain_ms = 250,
	.waiting_bytes = 64 * MIB,
	.table_bytes = 32 * MIB,
	.addresses = UINT32_MAX,
	.symbol_bytes = SIZE_MAX,
	.free_memory_divisor = 1,
	.stack_bytes = 1024 * MIB,
	.finish_ms = 400,
	.open_seconds = 10,
	.read_seconds = 60,
};

const struct recorder_limits recorder_small_limits = {
	.ring_bytes = 256 * KIB,
	.drain_ms = 500,
	.waiting_bytes = 2 * MIB,
	.table_bytes = MIB,
	.addresses = 16384,
	.grows_with_cpus = true,
	.symbol_bytes = 3 * MIB,
	.free_memory_divisor = 6,
	.stack_bytes = 1024 * MIB,
	.finish_ms = 400,
	.open_seconds = 3,
	.read_seconds = 10,
	.one_malloc_arena = true,
	.counters_never_fall = true,
};

/* @wanted, or if that is too much @share, but never under @least. */
static uint64_t fit(uint64_t wanted, uint64_t share, uint64_t least)
{
	return MAX(MIN(wanted, share), least);
}

/* Under a limit, the rings shrink until a third of it is left for unwind tables. */
static void plan_kernel_memory(struct recorder_limits *limits, uint64_t given,
			       uint64_t cpus, uint64_t free_bytes)
{
	uint64_t ring = MIN(limits->ring_bytes, cpus > 8 ? 512 * KIB : MIB);
	uint64_t usual =
		MAX(DEFAULT_KERNEL_BYTES, CAPTURE_BYTES + DEFAULT_TABLE_BYTES +
						  cpus * (CPU_BYTES + ring));
	uint64_t least = CAPTURE_BYTES + LEAST_TABLE_BYTES +
			 cpus * (CPU_BYTES + EHPROF_MIN_RING_BYTES);
	uint64_t limit = given ?:
				 fit(usual, free_bytes / 4,
				     least + MIB / limits->free_memory_divisor);

	while ((given || limit < usual) && ring > EHPROF_MIN_RING_BYTES &&
	       CAPTURE_BYTES + cpus * (CPU_BYTES + ring) > limit / 3 * 2)
		ring /= 2;
	limits->ring_bytes = (uint32_t)ring;
	limits->kernel_bytes = (uint32_t)MIN(limit, EHPROF_MAX_MEMORY);
	limits->least_kernel_bytes = least;
}

struct recorder_limits recorder_limits_fit(const struct recorder_limits *wanted,
					   uint32_t rate_hz,
					   uint64_t kernel_memory,
					   uint64_t cpus, uint64_t free_bytes)
{
	uint64_t scale = wanted->grows_with_cpus ? (cpus + 7) / 8 : 1;
	/* More samples meet more code, whose names would be found again and again. */
	uint64_t names_scale = rate_scale(rate_hz);
	struct recorder_limits limits = *wanted;

	limits.spares_memory = wanted->free_memory_divisor > 1 &&
			       free_bytes < SCARCE_MEMORY_BYTES;
	free_bytes /= wanted->free_memory_divisor;
	limits.waiting_bytes = fit(wanted->waiting_bytes * scale,
				   free_bytes / 8,
				   MIB / wanted->free_memory_divisor);
	limits.table_bytes = fit(wanted->table_bytes * scale, free_bytes / 32,
				 MIB / 2 / wanted->free_memory_divisor);
	if (wanted->symbol_bytes != SIZE_MAX)
		limits.symbol_bytes = MIN(wanted->symbol_bytes * names_scale,
					  free_bytes / 16);
	limits.addresses = fit(wanted->addresses * scale * names_scale,
			       free_bytes / 8 / BYTES_PER_ADDRESS,
			       LEAST_ADDRESSES);
	plan_kernel_memory(&limits, kernel_memory, cpus, free_bytes);
	/* The module's wake-up comes from a worker, which busy threads can hold up. */
	limits.drain_ms = (int)fit(
		(uint64_t)wanted->drain_ms,
		1000ULL * limits.ring_bytes / SAMPLE_BYTES / rate_hz, 20);
	return limits;
}

void recorder_limits_apply(const struct recorder_limits *limits)
{
	struct rlimit files;

	if (!getrlimit(RLIMIT_NOFILE, &files) &&
	    files.rlim_cur < WANTED_DESCRIPTORS) {
		files.rlim_cur = MIN(files.rlim_max, WANTED_DESCRIPTORS);
		setrlimit(RLIMIT_NOFILE, &files);
	}
	if (limits->spares_memory) {
		memory_turns_enable();
		memory_map_large_blocks();
	}
#ifdef M_ARENA_MAX
	/* Each thread's arena would keep the most that the thread ever used. */
	if (limits->one_malloc_arena ||
	    free_memory_bytes() < SCARCE_MEMORY_BYTES)
		mallopt(M_ARENA_MAX, 1);
#endif
}

/*
 * CPUs, rate and interval already bound the stacks of a profile, so the only limit
 * is the memory that there is. Symbolizing and writing them takes several times more.
 */
bool recorder_limits_allow_stacks(const struct recorder_limits *limits,
				  uint64_t bytes, uint64_t free_bytes)
{
	return bytes < MIN(free_bytes / 6, limits->stack_bytes);
}
