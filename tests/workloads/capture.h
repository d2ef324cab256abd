/* SPDX-License-Identifier: GPL-2.0-or-later */
/* Drives /dev/ehprof with no reader, for workloads that test the device. */
#ifndef CAPTURE_H
#define CAPTURE_H

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "ehprof/records.h"
#include "ehprof/interp_layout.h"
#define PHASE_CLOCK CLOCK_MONOTONIC
#include "phase.h"

#define PATIENCE_MS 120000

#define CHECK(condition)                                             \
	do {                                                         \
		if (!(condition)) {                                  \
			printf("line %d: %s (errno %d)\n", __LINE__, \
			       #condition, errno);                   \
			exit(1);                                     \
		}                                                    \
	} while (0)
#define REFUSED(code, call) CHECK((call) == -1 && errno == (code))
/* @base with one field changed must be refused with @code. */
#define REFUSED_WITH(code, command, base, field, value)      \
	do {                                                 \
		__typeof__(base) changed = (base);           \
		changed.field = (value);                     \
		REFUSED(code, ioctl(fd, command, &changed)); \
	} while (0)

static inline int open_device(void)
{
	int fd = open(EHPROF_DEVICE_PATH, O_RDWR);

	CHECK(fd >= 0);
	return fd;
}

static inline struct ehprof_config usual_config(void)
{
	struct ehprof_config config = {
		.abi_version = EHPROF_ABI_VERSION,
		.rate_hz = 1000,
		.target = EHPROF_TARGET_PROCESS,
		.pid = (uint32_t)getpid(),
		.ring_bytes = EHPROF_MIN_RING_BYTES,
		.memory_bytes = 4 << 20,
		.max_overhead_percent = EHPROF_MAX_OVERHEAD_PERCENT,
	};

	memset(config.cpus, 0xff, sizeof(config.cpus));
	return config;
}

static inline int configured(struct ehprof_config config)
{
	int fd = open_device();

	CHECK(!ioctl(fd, EHPROF_IOC_CONFIGURE, &config));
	return fd;
}

static inline size_t ring_length(unsigned int index)
{
	return (size_t)getpagesize() +
	       (index ? EHPROF_MIN_RING_BYTES : EHPROF_REPORT_RING_BYTES);
}

/* NULL if the device refuses. */
static inline struct ehprof_ring_header *map_ring(int fd, unsigned int index)
{
	void *ring = mmap(NULL, ring_length(index), PROT_READ | PROT_WRITE,
			  MAP_SHARED, fd, (off_t)(index * EHPROF_RING_STRIDE));

	return ring == MAP_FAILED ? NULL : ring;
}

static inline struct ehprof_stats stats_of(int fd)
{
	struct ehprof_stats stats;

	memset(&stats, 0xaa, sizeof(stats));
	CHECK(!ioctl(fd, EHPROF_IOC_STATS, &stats));
	return stats;
}

/* Stops sampling. Every sample must then be written or counted as dropped. */
static inline struct ehprof_stats stop_and_balance(int fd)
{
	struct ehprof_stats stats;
	uint64_t accounted;

	CHECK(!ioctl(fd, EHPROF_IOC_STOP, 0));
	stats = stats_of(fd);
	accounted = stats.written;
	for (int i = 0; i < EHPROF_NR_DROPS; i++)
		accounted += stats.drops[i];
	CHECK(stats.taken == accounted);
	return stats;
}

static inline void spin_for_samples(int fd, uint64_t more)
{
	long long deadline = now_ms() + PATIENCE_MS;

	for (more += stats_of(fd).taken; stats_of(fd).taken < more; spin())
		CHECK(now_ms() < deadline);
}

/* Spins until the module knows this program, and returns its id; else 0. */
static inline uint32_t own_object(int fd)
{
	for (long long end = now_ms() + PATIENCE_MS; now_ms() < end; spin()) {
		for (uint32_t slot = 0; slot < 4; slot++) {
			struct ehprof_dso_info info = { .id = EHPROF_MAX_DSOS +
							      slot };

			if (!ioctl(fd, EHPROF_IOC_DESCRIBE, &info) &&
			    strstr(info.path, program_invocation_short_name))
				return info.id;
		}
	}
	return 0;
}

#endif
