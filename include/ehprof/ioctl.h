/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The requests that /dev/ehprof takes. Every structure has the same layout for
 * 32- and 64-bit callers, and its reserved fields must be zero.
 *
 * The order is INFO, CONFIGURE, mmap of the rings, then START and STOP at will.
 */
#ifndef EHPROF_IOCTL_H
#define EHPROF_IOCTL_H

#include <linux/ioctl.h>
#include <linux/types.h>

#define EHPROF_DEVICE_PATH "/dev/ehprof"

/* Changes only if a reader built for the old number would go wrong. */
#define EHPROF_ABI_VERSION 5

#define EHPROF_MAX_CAPTURES 8
#define EHPROF_MAX_RATE_HZ 10000 /* on each CPU, for all captures together */
#define EHPROF_MAX_CPUS 1024
#define EHPROF_MAX_USER_FRAMES 1024
#define EHPROF_MAX_KERNEL_FRAMES 64
#define EHPROF_MAX_DSOS 1024
#define EHPROF_MAX_TABLE_BYTES (1 << 20)
#define EHPROF_MAX_MEMORY (1 << 30)
#define EHPROF_MIN_RING_BYTES (1 << 16)
#define EHPROF_MAX_RING_BYTES (1 << 24)
#define EHPROF_MAX_OVERHEAD_PERCENT 50

#define EHPROF_FEATURE_KERNEL_STACKS 0x02
#define EHPROF_FEATURE_KERNEL_NAMES 0x04
#define EHPROF_FEATURE_OFF_CPU 0x08
#define EHPROF_FEATURE_KERNEL_UNWIND 0x10 /* else every stack is copied */
#define EHPROF_FEATURE_CRASHES 0x40

struct ehprof_info {
	__u32 abi_version;
	__u32 features;
	char version[24];
};

/* Functions that every kernel exports, from all over its code. */
#define EHPROF_KERNEL_LANDMARKS(each)                                \
	each(panic), each(hrtimer_cancel), each(vfree), each(kfree), \
		each(fput), each(misc_register), each(snprintf)

/* By these, vmlinux can be placed, and told from that of another build. */
struct ehprof_kernel_anchor {
	__u64 address; /* of schedule() */
	__u64 landmarks[7];
};

enum ehprof_event {
	EHPROF_EVENT_CPU_CLOCK,
	EHPROF_EVENT_OFF_CPU,
	EHPROF_EVENT_PAGE_FAULTS,
	EHPROF_EVENT_CYCLES, /* these six are in the order of PERF_COUNT_HW_* */
	EHPROF_EVENT_INSTRUCTIONS,
	EHPROF_EVENT_CACHE_REFERENCES,
	EHPROF_EVENT_CACHE_MISSES,
	EHPROF_EVENT_BRANCHES,
	EHPROF_EVENT_BRANCH_MISSES,
	EHPROF_EVENT_MUTEX,
	EHPROF_NR_EVENTS
};

enum ehprof_target {
	EHPROF_TARGET_MACHINE,
	EHPROF_TARGET_PROCESS,
	EHPROF_TARGET_DESCENDANTS,
	EHPROF_TARGET_LIST, /* which is empty until the request TARGETS */
	EHPROF_NR_TARGETS
};

/* Samples carry their task's executable and control groups. */
#define EHPROF_CONFIG_DESCRIBE_TASKS 0x1
/* A target that crashes gives a sample, on CPUs that are not sampled and while stopped too. */
#define EHPROF_CONFIG_CRASHES 0x2

/* The futex system call of an instruction set. Registers have their DWARF numbers. */
struct ehprof_futex_call {
	__u16 number, number_time64;
	__u8 number_reg, address, operation, value, timeout;
	__u8 padding[3];
};

struct ehprof_config {
	__u32 abi_version;
	__u32 event;
	__u32 rate_hz;
	__u32 target;
	__u32 pid; /* in the caller's namespace, as are those in samples */
	__u32 ring_bytes; /* a power of two */
	__u32 memory_bytes; /* the limit on all that the capture allocates */
	__u32 max_overhead_percent;
	__u32 flags;
	__u32 min_wait_us; /* shorter waits are left out */
	__u32 reserved[6];
	__u8 cpus[EHPROF_MAX_CPUS / 8]; /* bit N % 8 of byte N / 8 */
	struct ehprof_futex_call futex_calls[8]; /* by enum ehprof_isa */
};

enum ehprof_dso_kind {
	EHPROF_DSO_FILE,
	/* The vDSO or a signal page, whose bytes the module supplies. */
	EHPROF_DSO_VDSO,
	/*
	 * A program whose text was moved to anonymous memory. Offsets count
	 * back from the file's size, which stands for the end of its code. (Before
	 * 5.6, the kernel does not know where the code starts.)
	 */
	EHPROF_DSO_MOVED_TEXT,
	/*
	 * Likewise a library. Offsets count back from EHPROF_ANCHOR_OFFSET,
	 * which stands for the start of the next mapping that the file still has.
	 */
	EHPROF_DSO_MOVED_LIBRARY,
	/*
	 * A program that has unpacked itself. EHPROF_ANCHOR_OFFSET stands for the
	 * end of the code that its file has, which is the packer's.
	 */
	EHPROF_DSO_PACKED,
	/* The name by which a process's program was run. No frame lies in it. */
	EHPROF_DSO_EXECUTABLE,
};

#define EHPROF_ANCHOR_OFFSET (1ULL << 39)

/* DESCRIBE, which never waits for a file system. */
struct ehprof_dso_info {
	__u32 id; /* in */
	__u32 kind;
	__u32 isa; /* of the task that was first seen in it */
	__u32 pid; /* likewise */
	__u32 uid, gid; /* by which that task opened files */
	__u32 device;
	/*
	 * Of the mapping that it was first seen by: PROT_* and the file offset. An
	 * archive of libraries gives one DSO for each.
	 */
	__u32 protection;
	__u64 offset;
	__u64 inode;
	__u64 size;
	__u64 ctime_ns;
	char path[1024]; /* its tail if longer, and empty once expired */
};

struct ehprof_dso_fd {
	__u32 id;
	__u32 fd;
};

/* A request fails with EINVAL past the vDSO's end. */
struct ehprof_vdso_part {
	__u32 id; /* in */
	__u32 offset; /* in; a multiple of the size of @bytes */
	__u8 bytes[1024];
};

/* Unwind data for the offsets from @start up to @end of one DSO. */
struct ehprof_upload {
	__u32 id;
	__u32 nr_entries;
	__u64 start, end;
	__u64 index_address; /* pairs of a 32-bit start and FDE offset */
	__u64 bytes_address;
	__u32 size;
	__u32 reserved;
};

#define EHPROF_MODULE_CODE_BYTES 64

/*
 * Gives "name+0xoffset/0xsize [module]", or nothing. For a module's code there is
 * a second line, "module offset code": how far into that code the address lies, and
 * the aligned EHPROF_MODULE_CODE_BYTES around it, both in hex.
 */
struct ehprof_kernel_name {
	__u64 address;
	char name[1024];
};

/* The thread may have been asleep since before START, and counts from then. */
#define EHPROF_WAIT_ADOPT 0x1

/*
 * Takes from a running off-CPU capture what a thread has waited so far, which
 * its sample will then lack. That is 0 if it is not waiting, or not for long enough.
 */
struct ehprof_wait {
	__u32 tid, flags; /* in */
	__u64 wait_ns;
};

enum ehprof_drop {
	EHPROF_DROP_RING_FULL,
	EHPROF_DROP_NESTED, /* the last sample on that CPU was unfinished */
	EHPROF_DROP_TASK_CHANGED, /* between an NMI and its irq_work */
	EHPROF_DROP_WAIT_TABLE_FULL,
	EHPROF_NR_DROPS
};

/* Once sampling has stopped, @taken is @written plus all of @drops. */
struct ehprof_stats {
	__u64 taken;
	__u64 written;
	__u64 drops[8];
	__u64 dropped_weight[8]; /* a wait that is dropped has none yet */
	__u64 backed_off; /* events skipped; later samples carry their weight */
	__u64 stack_copies;
	__u64 user_frames;
	__u64 cache_misses;
	__u64 ring_bytes; /* written */
	__u64 interrupt_ns;
	__u64 longest_interrupt_ns;
	__u64 memory_bytes;
	__u64 peak_memory_bytes;
	__u64 tables_evicted;
	__u64 dsos;
	__u64 dsos_refused;
	__u64 cpus_failed; /* came online but could not be sampled */
	__u64 reserved[9];
};

#define EHPROF_IOC_MAGIC 0xe7
#define EHPROF_IOC_INFO _IOR(EHPROF_IOC_MAGIC, 0, struct ehprof_info)
#define EHPROF_IOC_CONFIGURE _IOW(EHPROF_IOC_MAGIC, 1, struct ehprof_config)
#define EHPROF_IOC_START _IO(EHPROF_IOC_MAGIC, 2)
#define EHPROF_IOC_STOP _IO(EHPROF_IOC_MAGIC, 3)
#define EHPROF_IOC_STATS _IOR(EHPROF_IOC_MAGIC, 4, struct ehprof_stats)
#define EHPROF_IOC_DESCRIBE _IOWR(EHPROF_IOC_MAGIC, 5, struct ehprof_dso_info)
/*
 * These two take a DSO's id as the argument. OPEN returns a read-only
 * descriptor and may wait for the file system. It fails with EAGAIN once the
 * module's reference has expired, until a sample needs the DSO again, and
 * with ESTALE if the file has changed.
 */
#define EHPROF_IOC_OPEN _IO(EHPROF_IOC_MAGIC, 6)
/* Forgets the DSO and its tables. If seen again, it gets a new id. */
#define EHPROF_IOC_RELEASE _IO(EHPROF_IOC_MAGIC, 7)
/* Fails with ESTALE unless the descriptor still is that DSO. */
#define EHPROF_IOC_VERIFY _IOW(EHPROF_IOC_MAGIC, 8, struct ehprof_dso_fd)
#define EHPROF_IOC_READ_VDSO _IOWR(EHPROF_IOC_MAGIC, 9, struct ehprof_vdso_part)
#define EHPROF_IOC_UPLOAD _IOW(EHPROF_IOC_MAGIC, 10, struct ehprof_upload)
#define EHPROF_IOC_KERNEL_NAME \
	_IOWR(EHPROF_IOC_MAGIC, 11, struct ehprof_kernel_name)
/* 12 is in interp_layout.h, and 15 to 17 are in threads.h. */
#define EHPROF_IOC_KERNEL_ANCHOR \
	_IOR(EHPROF_IOC_MAGIC, 13, struct ehprof_kernel_anchor)
#define EHPROF_IOC_TAKE_WAIT _IOWR(EHPROF_IOC_MAGIC, 18, struct ehprof_wait)

#endif
