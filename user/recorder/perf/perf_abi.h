/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The part of the perf ABI that the backend uses. A reader that was built with old
 * headers runs on new kernels too, so this takes nothing from <linux/perf_event.h>.
 */
#ifndef EHPROF_RECORDER_PERF_PERF_ABI_H
#define EHPROF_RECORDER_PERF_PERF_ABI_H

#include <stdint.h>
#include <sys/ioctl.h>

/* struct perf_event_attr, as far as Linux 3.7 knows it. */
struct perf_attr {
	uint32_t type, size;
	uint64_t config, period_or_rate, sample_type, read_format;
	uint64_t disabled : 1, inherit : 1, : 3;
	uint64_t exclude_kernel : 1, exclude_hv : 1, exclude_idle : 1;
	uint64_t mmap : 1, comm : 1, freq : 1, : 2, task : 1,
		watermark : 1, : 3;
	uint64_t sample_id_all : 1, : 2;
	uint64_t exclude_callchain_kernel : 1, exclude_callchain_user : 1;
	uint64_t mmap2 : 1, comm_exec : 1, use_clockid : 1, : 9;
	uint64_t inherit_thread : 1, : 28;
	uint32_t wakeup_watermark, bp_type;
	uint64_t config1, config2, branch_sample_type, sample_regs_user;
	uint32_t sample_stack_user;
	int32_t clockid;
};

_Static_assert(sizeof(struct perf_attr) == 96, "PERF_ATTR_SIZE_VER3");

#define PERF_TYPE_HARDWARE 0
#define PERF_TYPE_SOFTWARE 1
#define PERF_COUNT_SW_CPU_CLOCK 0
#define PERF_COUNT_SW_PAGE_FAULTS 2
#define PERF_COUNT_SW_EMULATION_FAULTS 8

/* A sample has its parts in this order. */
#define PERF_SAMPLE_TID 0x2
#define PERF_SAMPLE_TIME 0x4
#define PERF_SAMPLE_ID 0x40
#define PERF_SAMPLE_PERIOD 0x100
#define PERF_SAMPLE_CALLCHAIN 0x20
#define PERF_SAMPLE_REGS_USER 0x1000
#define PERF_SAMPLE_STACK_USER 0x2000

#define PERF_FORMAT_TOTAL_TIME_ENABLED 0x1
#define PERF_FORMAT_ID 0x4
#define PERF_FORMAT_LOST 0x10

/* What read() gives with all three. */
struct perf_reading {
	uint64_t count, enabled_ns, id, lost;
};

#define PERF_EVENT_IOC_ENABLE _IO('$', 0)
#define PERF_EVENT_IOC_DISABLE _IO('$', 1)
#define PERF_EVENT_IOC_SET_OUTPUT _IO('$', 5)

/* The first page of a ring. */
struct perf_ring_page {
	uint8_t unused[1024];
	volatile uint64_t head, tail;
};

struct perf_header {
	uint32_t type;
	uint16_t misc, size;
};

#define PERF_RECORD_MMAP 1
#define PERF_RECORD_LOST 2
#define PERF_RECORD_COMM 3
#define PERF_RECORD_THROTTLE 5
#define PERF_RECORD_FORK 7
#define PERF_RECORD_SAMPLE 9
#define PERF_RECORD_MMAP2 10

#define PERF_RECORD_MISC_CPUMODE_MASK 7
#define PERF_RECORD_MISC_USER 2
#define PERF_RECORD_MISC_COMM_EXEC 0x2000

#define PERF_SAMPLE_REGS_ABI_32 1
/* An entry of a call chain from here up says whose frames follow. */
#define PERF_CONTEXT_MAX ((uint64_t)-4095)
#define PERF_MAX_STACK_BYTES 65528

#endif
